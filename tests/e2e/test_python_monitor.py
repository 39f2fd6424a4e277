"""Tests `gpuprof monitor JOB` on a real DDP job on Gloo, whose ranks are on two hosts."""

import contextlib
import sys
import time

import pytest
from conftest import SOURCE
from two_hosts import INTERFACE, two_hosts
from watching import (
    CLEAN_RUN_S,
    DETAILS,
    STEP_S,
    check_all_faults,
    monitoring,
    ranks_running,
)

pytestmark = [pytest.mark.python, pytest.mark.soak]


@contextlib.contextmanager
def gloo_job(detail):
    command = [sys.executable, SOURCE / "tests/programs/watched_gloo.py", STEP_S * 1000]
    env = {"WORLD_SIZE": "3", "GLOO_SOCKET_IFNAME": INTERFACE, **DETAILS[detail]}
    with two_hosts() as hosts:
        commands = [
            ([*hosts[rank % 2], *command], {"RANK": str(rank), **env}) for rank in range(3)
        ]
        with ranks_running(3, *commands) as pids:
            yield pids


@pytest.mark.parametrize("detail", DETAILS)
def test_faulty_rank_of_a_gloo_job_is_named(detail):
    with monitoring() as monitor, gloo_job(detail) as pids:
        check_all_faults(monitor, pids)


def test_clean_gloo_job_raises_no_alert():
    with monitoring() as monitor, gloo_job("summary"):
        time.sleep(CLEAN_RUN_S)
        assert [row["state"] for row in monitor.ranks.values()] == ["running"] * 3
        assert monitor.alerts == []
