"""Records the reference traces of a release into tests/released/VERSION.

It uses build/dev, and GPU records come from the simulator. test_released.py checks that
later versions still read these traces with the same results.

The programs run from a copy in a temporary folder and under a fixed host name. So the
traces reveal nothing about this machine, and name no binary that a reader could find and
symbolize.
"""

import json
import os
import re
import shutil
import socket
import sys
import tempfile
from pathlib import Path

from conftest import BUILD, SOURCE, build, gpuprof, run, simulator
from launchers import MPIRUN, SETTINGS
from released import RELEASES, all_tables, interface
from timeline import training_loop

HOST = "node"
# Columns that are left out of the expected tables, because a later release may reword
# their text.
UNSTABLE_COLUMNS = {"remedy", "finding", "meaning"}


def record(name, *command, **settings):
    """Records a command on the simulator, into the folder raw/NAME."""
    env = simulator(**SETTINGS, **settings)
    if name == "telemetry":
        env["LD_LIBRARY_PATH"] += f":{BUILD}/sim/nvml"
    run("installed/bin/gpuprof", "run", "-q", "-o", f"raw/{name}", *command, env=env)


def record_all():
    """Records a trace of each feature, such as CUDA, MPI or sampling, into raw/."""
    run("cmake", "--install", BUILD, "--prefix", "installed")
    shutil.copytree(
        BUILD / "bin", "bin", ignore=shutil.ignore_patterns("*_test", "*_bench")
    )
    mpirun = [*MPIRUN["openmpi"], "-n", 4]
    # The programs are built from tests/programs, tests/unchanged and tests/mpi.
    record("api", "bin/whole_api_cc")
    run("bin/whole_api_c", "rest", env={"GPUPROF_OUTPUT": "raw/spans"})
    record("nvtx", "bin/nvtx_from_c")
    record("ring", "--ring=1M", "--steps=0:2", "bin/whole_api_c")
    record("cuda", "--source-lines", "bin/cuda_program")
    env = simulator(GPUPROF_OUTPUT="raw/kinds", GPUPROF_GRAPHS="whole")
    run("bin/gpu_mix", "rare", env=env)
    record("faults", "bin/counted_kernels", "fault")
    record("telemetry", "--telemetry=all", "bin/phases", "gpu=0", "step", "hot=350", "step")
    counters = ["--metrics=limits,roofline", "--replay"]
    record("counters", *counters, "bin/counted_kernels", "mix")
    record("stalls", "--sample-pc", "bin/counted_kernels", "mix")
    record("units", "--sample-gpu", "--sample-interval=50ms", "bin/counted_kernels", "mix")
    record("mpi", *mpirun, "bin/every_call_openmpi")
    record("totals", "--detail-ranks=0", *mpirun, "bin/cases_openmpi", "ring")
    for rank in "01":
        flags = ["--detail-ranks=0"]
        record("nccl", *flags, "bin/nccl_program", RANK=rank, WORLD_SIZE="4")
    record("opencl", "bin/opencl", OCL_ICD_VENDORS="pocl.icd", POCL_CACHE_DIR="cache")
    record(
        "openmp", build("clang-14", "openmp.c", "-fopenmp", libraries=["-l:libomp.so.5"])
    )
    record("os", "--trace=default,os", "bin/busy", "block")
    record("samples", "--sample-cpu", "--sample-interval=20ms", "bin/busy", "split")


def write_converted_traces(folder):
    """Writes traces with the kinds of record that only `gpuprof export` produces."""
    timeline = training_loop()
    collective = {"Collective name": "allreduce", "dtype": "Float", "Group size": 2}
    timeline.kernel(6000, 6010, 6100, "ncclAllReduce", **collective, **{"In msg nelems": 8})
    gpuprof("export", timeline.save(), "-o", folder / "converted.gpuprof")
    # Removes a chunk, one independently compressed block of the trace, while a scope is
    # open. Every chunk starts with the same 16 bytes.
    env = {"GPUPROF_FLUSH_INTERVAL": "50ms", "GPUPROF_OUTPUT": "gap.gpuprof"}
    run("bin/cpu_pipeline", env=env | {"GPUPROF_GPU": "off"})
    data = Path("gap.gpuprof").read_bytes()
    chunks = data.split(data[:16])
    Path("gap.gpuprof").write_bytes(data[:16].join(chunks[:2] + chunks[3:4]))
    gpuprof("export", "gap.gpuprof", "-o", folder / "gap.gpuprof")


def merge_raw_traces(folder):
    """Merges the files of each job in raw/ into one trace in `folder`."""
    for job in Path("raw").iterdir():
        files = sorted(job.iterdir())
        if job.name in ("samples", "cuda"):
            # These traces have stack frames in system libraries. Exporting symbolizes the
            # frames, and stores the names in the file.
            gpuprof("export", job, "-o", folder / f"{job.name}.gpuprof")
        else:
            data = b"".join(file.read_bytes() for file in files)
            (folder / f"{job.name}.gpuprof").write_bytes(data)


def check_schema_coverage(folder):
    """Asserts that the traces use every message field and event kind of the schema."""
    schema = re.sub("//.*", "", (SOURCE / "proto/trace.proto").read_text())
    decode = f"protoc -I {SOURCE}/proto --decode=gpuprof.proto.Trace trace.proto"
    text = run("sh", "-c", f"zstd -dc {folder}/*.gpuprof | {decode}").stdout
    assert str(SOURCE) not in text
    messages = "|".join(re.findall(r"message (\w+)", schema))
    # The fields whose type is a message. The loop adds the nonzero values of three enums.
    wanted = set(re.findall(rf"\b(?:{messages}) (\w+) = ", schema))
    for message in ["EventType", "Exchanges", "PageEvents"]:
        kinds = re.search(rf"(?s)message {message} {{\s*enum Kind {{(.*?)}}", schema)[1]
        wanted |= set(re.findall(r"(\w+) = [1-9]", kinds))
    missing = wanted - set(re.findall(r"\w+", text))
    assert not missing, missing


def write_expected_tables(trace):
    """Writes the trace's reports and findings to a .json file, one row per line."""
    tables = []
    for name, rows in all_tables(trace).items():
        keys = [key for key in rows[0] if key not in UNSTABLE_COLUMNS]
        lines = ",\n".join(json.dumps([row[key] for key in keys]) for row in rows)
        tables.append(f'"{name}": {{"columns": {json.dumps(keys)}, "rows": [\n{lines}]}}')
    trace.with_suffix(".json").write_text("{\n" + ",\n".join(tables) + "\n}\n")


def main():
    # Rerun this script in a new UTS namespace, where it can set its own host name.
    if socket.gethostname() != HOST:
        script = f'hostname {HOST} && exec "$@"'
        rerun = ["sh", "-c", script, "sh", sys.executable, __file__]
        os.execvp("unshare", ["unshare", "--uts", "--map-root-user", *rerun])
    version = re.search(r"\d+\.\d+", gpuprof("--version").stdout)[0]
    folder = RELEASES / version
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        record_all()
        merge_raw_traces(folder)
        write_converted_traces(folder)
        os.chdir(folder)
    for trace in folder.glob("*.gpuprof"):
        write_expected_tables(trace)
    listed = sorted(interface(folder / "api.gpuprof"))
    (folder / "interface.txt").write_text("\n".join(listed) + "\n")
    check_schema_coverage(folder)


if __name__ == "__main__":
    main()
