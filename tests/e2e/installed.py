"""Helpers that inspect an installed copy of gpuprof as its users would see it."""

import re
from pathlib import Path

from conftest import run

SYSTEM_LIBRARIES = {"libc", "libm", "libgcc_s", "libstdc++", "libz"}


def pkg_config_path(prefix):
    """Returns the environment in which pkg-config finds the gpuprof under `prefix`."""
    (pc_file,) = prefix.rglob("gpuprof.pc")
    return {"PKG_CONFIG_PATH": str(pc_file.parent)}


def compiler_flags(env):
    """Returns pkg-config's compiler and linker flags. `env` is from pkg_config_path()."""
    return run("pkg-config", "--cflags", "--libs", "gpuprof", env=env).stdout.split()


def loaded_by(binary):
    """Returns {soname: path} for the shared libraries that `binary` loads."""
    return dict(re.findall(r"(\S+) => (\S+)", run("ldd", binary).stdout))


def check_self_contained(prefix, *binaries):
    """Asserts that the binaries load only system libraries from outside `prefix`."""
    for binary in binaries:
        outside = {
            name.split(".")[0]
            for name, path in loaded_by(binary).items()
            if not Path(path).resolve().is_relative_to(prefix)
        }
        assert "libc" in outside
        assert outside <= SYSTEM_LIBRARIES, binary
