"""Looks at an installation of gpuprof from outside."""

import re
from pathlib import Path

from conftest import run

ON_EVERY_LINUX = {"libc", "libm", "libgcc_s", "libstdc++", "libz"}


def pkg_config_path(prefix):
    (described,) = prefix.rglob("gpuprof.pc")
    return {"PKG_CONFIG_PATH": str(described.parent)}


def compiler_flags(env):
    return run("pkg-config", "--cflags", "--libs", "gpuprof", env=env).stdout.split()


def loaded_by(binary):
    return dict(re.findall(r"(\S+) => (\S+)", run("ldd", binary).stdout))


def check_self_contained(prefix, *binaries):
    for binary in binaries:
        outside = {
            name.split(".")[0]
            for name, path in loaded_by(binary).items()
            if not Path(path).resolve().is_relative_to(prefix)
        }
        assert "libc" in outside
        assert outside <= ON_EVERY_LINUX, binary
