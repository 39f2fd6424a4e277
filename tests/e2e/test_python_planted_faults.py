"""Tests that gpuprof finds the root cause of a delay in torch.distributed jobs on Gloo.

The root cause is the rank and scope (named, timed block) in which the delay began. score()
(judge.py) runs one generated program per seed, with one deliberately slow rank or none, and
scores the answers of `gpuprof advise` and `gpuprof whatif`. test_planted_faults.py does the
same with MPI.

tests/programs/late_rank.py is a DDP training loop in which rank 1 is late on purpose.
"""

import sys

import pytest
from conftest import SOURCE, findings, run
from judge import score

pytestmark = pytest.mark.python


@pytest.mark.timed
def test_a_few_seeds():
    result = score("gloo", [7], max_ranks=4)
    assert not result.missed, result
    assert max(result.replay_errors) < 0.01, result


@pytest.mark.soak
def test_many_seeds():
    result = score("gloo", range(2000, 2060))
    assert result.meets_the_targets(), result


@pytest.mark.timed
def test_the_late_rank_of_a_ddp_job_is_named_with_its_steps_and_scope():
    env = {"GLOO_SOCKET_IFNAME": "lo"}
    run(sys.executable, SOURCE / "tests/programs/late_rank.py", env=env)
    expected = {
        "always": ("DataLoader", "Rank 1 is always slow in DataLoader"),
        "sometimes": ("DataLoader", "Steps 3 and 7: rank 1 was "),
        "start": ("(before its recording began)", "Step 0: rank 1 was "),
    }
    for folder, (scope, start) in expected.items():
        first = next(iter(findings(folder).values()))
        assert (first["rank"], first["scope"]) == (1, scope), first
        assert first["message"].startswith(start), first
    # Rank 0 waits 40 ms in each of the ten steps, and the finding must count every wait.
    assert findings("always")["load-imbalance"]["count"] >= 10
