#!/usr/bin/env python3
"""Runs every check of gpuprof that needs a GPU, and prints a table of the results.

It needs a driver, Python and CUPTI, which may be installed with pip. It does not use the
network. The exit status is 1 if a check failed or the time ran out.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent / "checks"))

import agreement  # noqa: E402
import cost  # noqa: E402
import hardware  # noqa: E402
import survival  # noqa: E402
from runner import Runner  # noqa: E402

# A step is a function that runs a group of checks. The most important steps come first,
# because the time may run out.
STEPS = [*cost.STEPS, *agreement.STEPS, *survival.STEPS, *hardware.STEPS, *cost.LAST_STEPS]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "archive",
        nargs="?",
        type=Path,
        default=Path("gpu-results.tar.gz"),
        help="the archive of results, rewritten after each step (gpu-results.tar.gz)",
    )
    parser.add_argument(
        "--seconds", type=float, default=465, help="the time limit for all steps (465)"
    )
    parser.add_argument(
        "--only", nargs="+", choices=[step.__name__ for step in STEPS], metavar="STEP"
    )
    parser.add_argument(
        "--rehearsal",
        action="store_true",
        help="for the simulator: short runs, PyTorch on the CPU, and no timing targets",
    )
    arguments = parser.parse_args()
    steps = [step for step in STEPS if step.__name__ in (arguments.only or [step.__name__])]
    runner = Runner(arguments.archive, arguments.seconds, arguments.rehearsal)
    return 0 if runner.run_all(steps) else 1


if __name__ == "__main__":
    sys.exit(main())
