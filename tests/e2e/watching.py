"""Runs `gpuprof monitor` on a job in the folder "job", and disturbs the job's ranks.

The job's programs are tests/mpi/watched.cc and tests/programs/watched_gloo.py, which say
how files in the current folder slow a rank down or make it hang.
"""

import contextlib
import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
from conftest import BIN, wait_until

STEP_S = 0.7
DETAILS = {
    "full": {},
    "summary": {"GPUPROF_DETAIL": "summary", "GPUPROF_SUMMARY_INTERVAL": "5s"},
}
CLEAN_RUN_S = int(os.environ.get("GPUPROF_TEST_CLEAN_RUN_S", "120"))
HANG_AFTER_S = 3
# The monitor must name a hang this soon after HANG_AFTER_S has passed.
MAX_DELAY_S = 5


class Monitor:
    """Collects the monitor's JSON lines. Each alert is noted with when it fired."""

    def __init__(self, process):
        self.process = process
        self.job = {}
        self.ranks = {}
        self.alerts = []
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for row in map(json.loads, self.process.stdout):
            if row["kind"] == "rank":
                self.ranks[row["rank"]] = row
                continue
            for alert in row["alerts"]:
                if alert not in self.job.get("alerts", []):
                    slowed = Path("slowed").read_text() if Path("slowed").exists() else ""
                    seen = {"time": time.monotonic(), "slow_steps": slowed.count("\n")}
                    self.alerts.append(alert | seen)
            self.job = row

    def wait_for_alert(self):
        """Waits for an alert, and checks that it is the only one since the last call."""
        deadline = time.monotonic() + 20
        wait_until(lambda: self.alerts or time.monotonic() > deadline)
        (alert,) = self.alerts
        self.alerts.clear()
        print(alert)
        return alert

    def wait_for_all_clear(self):
        wait_until(lambda: not self.job["alerts"])


@contextlib.contextmanager
def monitoring(hang_after=f"{HANG_AFTER_S}s"):
    command = [BIN / "gpuprof", "monitor", "job", "-i", "200ms", "-f", "json"]
    command += ["--hang-after", hang_after]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield Monitor(process)
        finally:
            process.kill()


@contextlib.contextmanager
def ranks_running(count, *commands):
    """Starts each (command, extra environment), and waits until all ranks record.

    Yields the ranks' process ids, and kills the ranks when the block ends.
    """
    files = [Path(f"pid.{rank}") for rank in range(count)]
    pids = []
    with contextlib.ExitStack() as stack:
        for command, env in commands:
            env = {**os.environ, "GPUPROF_OUTPUT": "job", **env}
            process = stack.enter_context(
                subprocess.Popen(list(map(str, command)), env=env)
            )
            stack.callback(process.terminate)
        try:
            wait_until(lambda: all(file.exists() and file.read_text() for file in files))
            pids += (int(file.read_text()) for file in files)
            yield pids
        finally:
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def check_slowed_rank(monitor, rank, scope="load"):
    Path(f"slow.{rank}").touch()
    alert = monitor.wait_for_alert()
    assert (alert["alert"], alert["rank"], alert["scope"]) == ("straggler", rank, scope)
    assert alert["slow_steps"] <= 5
    Path(f"slow.{rank}").unlink()
    monitor.wait_for_all_clear()


def check_hang(monitor, rank, scope, step_s, begin, end):
    """Calls begin() to make `rank` hang within one step, and end() to let it go on."""
    begin()
    began = time.monotonic()
    alert = monitor.wait_for_alert()
    assert (alert["alert"], alert["rank"], alert["scope"]) == ("hang", rank, scope)
    print(f"named {alert['time'] - began - HANG_AFTER_S:.1f} s after the threshold")
    assert -step_s < alert["time"] - began - HANG_AFTER_S < MAX_DELAY_S
    end()
    monitor.wait_for_all_clear()


def check_hung_rank(monitor, rank, step_s):
    file = Path(f"hang.{rank}")
    check_hang(monitor, rank, "save", step_s, file.touch, file.unlink)


def check_stopped_rank(monitor, rank, pid, step_s):
    # A stopped rank's last record is up to a second old, so no scope is blamed.
    check_hang(
        monitor,
        rank,
        None,
        step_s,
        lambda: os.kill(pid, signal.SIGSTOP),
        lambda: os.kill(pid, signal.SIGCONT),
    )


def check_killed_rank(monitor, rank, pid):
    os.kill(pid, signal.SIGKILL)
    killed = time.monotonic()
    alert = monitor.wait_for_alert()
    assert (alert["alert"], alert["rank"]) == ("died", rank)
    print(f"named {alert['time'] - killed:.1f} s after the kill")
    assert alert["time"] - killed < MAX_DELAY_S


def check_all_faults(monitor, pids):
    # The monitor needs nine steps to know what is usual.
    time.sleep(12 * STEP_S)
    assert monitor.job["step_ns"] == pytest.approx(STEP_S * 1e9, rel=0.05)
    assert monitor.job["efficiency"] > 0.9
    assert [row["state"] for row in monitor.ranks.values()] == ["running"] * len(pids)
    check_slowed_rank(monitor, 1)
    check_hung_rank(monitor, 2, STEP_S)
    time.sleep(2 * STEP_S)
    check_stopped_rank(monitor, 0, pids[0], STEP_S)
    check_killed_rank(monitor, 1, pids[1])
