"""Tests `gpuprof monitor JOB`, which follows the traces of a running job.

A real MPI job has a rank slowed, hung, stopped and killed; watching.py has those
checks. tests/programs/live_job.cc writes the traces of larger, synthetic jobs.
"""

import re
import resource
import time
import urllib.request
from pathlib import Path

import pytest
from conftest import BIN, by_name, gpuprof, report, unsanitized, wait_until
from launchers import MPIRUN, mpi_env
from nvml import machine, paused_phases, running
from watching import DETAILS, STEP_S, check_all_faults, monitoring, ranks_running


def mpi_job(ranks, step_s, **env):
    command = [*MPIRUN["openmpi"], "-n", ranks, BIN / "watched", step_s * 1000]
    return ranks_running(ranks, (command, mpi_env("openmpi", env)))


@pytest.mark.mpi
@pytest.mark.timed
@pytest.mark.parametrize("detail", DETAILS)
def test_faulty_rank_of_an_mpi_job_is_named(detail):
    with monitoring() as monitor, mpi_job(3, STEP_S, **DETAILS[detail]) as pids:
        check_all_faults(monitor, pids)


@pytest.mark.mpi
@pytest.mark.timed
def test_alert_saves_every_ring_runs_the_command_and_is_served():
    flags = ["--hang-after", "1s", "--alert-snapshot", "--listen", "0"]
    flags += ["--alert-command", 'echo "$ALERT_RULE $ALERT_RANK $ALERT_SCOPE" > fired']
    env = {"GPUPROF_DETAIL": "summary", "GPUPROF_RING": "1M"}
    with (
        running(BIN / "gpuprof", "monitor", "job", *flags) as monitor,
        mpi_job(2, 0.05, **env),
    ):
        url = re.search(r"serving (\S+)", monitor.stderr.readline())[1]
        time.sleep(2)
        Path("hang.1").touch()
        wait_until(lambda: len(list(Path("job").glob("snapshots/*"))) == 2)
        first, second = sorted(file.name for file in Path("job/snapshots").iterdir())
        name = re.fullmatch(r"(watched\.\d{8}-\d{6}Z)\.rank0\.gpuprof", first)[1]
        assert second == f"{name}.rank1.gpuprof"

        def series():
            with urllib.request.urlopen(url) as response:
                return response.read().decode()

        wait_until(
            lambda: re.search(r'gpuprof_job_alert\{.*rank="1".*scope="save"', series())
        )
        assert re.search(r'gpuprof_scope_runs_total\{.*name="forward".*rank="1"', series())
        assert Path("fired").read_text() == "hang 1 save\n"
        assert by_name("scopes", f"job/snapshots/{name}.gpuprof")["save"]["open"] == 1

        Path("end").touch()
        Path("hang.1").unlink()
        # The monitor ends with the job.
        output, log = monitor.communicate(timeout=60)
    assert monitor.returncode == 0
    assert "alert: hang: the job has made no progress" in log
    assert output.endswith("ranks 0-1: finished\n")
    # Rank 0 waited for the whole hang, in one step.
    waits = [row["host_comm_ns"] for row in report("steps", "job", "--rank", "0")]
    # A summary does not have this time for the last step.
    assert max(waits[:-1]) > 1e9 > sorted(waits[:-1])[-2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("where", "slow_rank", "expected"),
    [
        ("host", 11, [("straggler", 11, "compute")]),
        ("gpu", 11, [("straggler", 11, None)]),
        # All ranks slow down together.
        ("host", -1, []),
        ("all", 11, []),
    ],
)
def test_straggler_among_hosts_with_different_clocks(where, slow_rank, expected):
    with monitoring(hang_after="1min") as monitor:
        with running(BIN / "live_job", 32, 14, slow_rank, 10, where) as job:
            job.wait()
        time.sleep(1)
    assert [(a["alert"], a["rank"], a["scope"]) for a in monitor.alerts] == expected


@unsanitized
@pytest.mark.soak
def test_4096_ranks_are_followed_on_one_core():
    seconds = 20
    with running(BIN / "live_job", 4096, seconds, 3000, 12, "host") as job:
        result = gpuprof("monitor", "job", "--duration", f"{seconds}s")
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        job.wait()
    assert re.findall("alert: (.*?),", result.stderr) == [
        "straggler: rank 3000 on node375 has slowed down in compute"
    ]
    assert "skipped" not in result.stderr
    cores = (usage.ru_utime + usage.ru_stime) / seconds
    print(f"{cores:.0%} of a core, {usage.ru_maxrss} KiB")
    assert cores < 1


def test_rule_on_a_metric_uses_the_telemetry_in_the_traces():
    env = machine() | {"GPUPROF_OUTPUT": "job", "GPUPROF_FLUSH_INTERVAL": "100ms"}
    with (
        paused_phases("gpu=0", "wait", env=env),
        running(BIN / "gpuprof", "monitor", "job", "-q", "--alert", "power>90") as monitor,
    ):
        line = monitor.stderr.readline()
    assert re.search(r"alert: power>90 on GPU \d of \S+, which has 100", line)


def test_scope_in_a_summary_and_in_its_recent_file_counts_once():
    # The monitor sees the summary alone at first, as when the recent file is replaced.
    env = machine() | {
        "GPUPROF_DETAIL": "summary",
        "GPUPROF_SUMMARY_INTERVAL": "400ms",
        "GPUPROF_FLUSH_INTERVAL": "50ms",
    }
    Path("job").mkdir()
    with running(
        BIN / "gpuprof", "monitor", "job", "-i", "200ms", "--listen", "0"
    ) as monitor:
        url = re.search(r"serving (\S+)", monitor.stderr.readline())[1]

        def runs():
            with urllib.request.urlopen(url) as response:
                return re.findall(r'runs_total\{.*"once".* (\d+)', response.read().decode())

        with paused_phases("once=1", "wait", env=env):
            time.sleep(1)
            files = [
                Path("run.gpuprof").read_bytes(),
                Path("run.gpuprof.recent").read_bytes(),
            ]
            Path("job/run.gpuprof").write_bytes(files[0])
            wait_until(runs)
            Path("job/run.gpuprof.recent").write_bytes(files[1])
            time.sleep(1)
            assert runs() == ["1"]


def test_earlier_run_in_the_folder_raises_no_alert():
    with running(BIN / "killed", 0, env={"GPUPROF_OUTPUT": "job"}) as process:
        process.stdout.readline()
    result = gpuprof("monitor", "job", "--hang-after", "1s", "--duration", "3s")
    assert result.stderr == ""
    assert "no traces in empty yet" in gpuprof("monitor", "empty", "-n", "1").stdout
