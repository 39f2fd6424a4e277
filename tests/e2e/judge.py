"""Runs the programs of planted_faults.py, and scores gpuprof's answers on them.

Each program is a parallel job in which one rank is deliberately slow in one scope (the
planted fault), or a clean job. The first finding of `gpuprof advise` must name that rank
and scope. `gpuprof whatif` must predict the gain of a change, which is the run time that
the change saves. The true gain is measured by running the changed program.

As a script, it prints the scores of a range of seeds, and each wrong answer:

    judge.py mpi|gloo FIRST_SEED COUNT
"""

import json
import os
import random
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from conftest import BIN, BUILD, SOURCE, gpuprof, run
from launchers import launch
from planted_faults import generate

# The largest accepted error of a predicted gain, as a fraction of the run time.
MAX_GAIN_ERROR = 0.03
# The most attempts per program to get a prediction within MAX_GAIN_ERROR.
MAX_RUNS = 4


def execute(backend, programs):
    """Runs each program of {folder: program}. Its traces go into folder/job."""
    env = {"GPUPROF_GPU": "off"}
    for folder, program in programs.items():
        program.write(folder)
        if backend == "mpi":
            output = {"GPUPROF_OUTPUT": f"{folder}/job/"}
            launch("openmpi", program.size, BIN / "scripted", folder, env=env | output)
    if backend == "gloo":
        env |= {"PYTHONPATH": str(BUILD / "python"), "GLOO_SOCKET_IFNAME": "lo"}
        script = SOURCE / "tests/programs/scripted_gloo.py"
        run(SOURCE / ".deps/python/bin/python", script, *programs, env=env)


def run_time_ns(folder):
    """Returns the run time of the program in `folder`, as its ranks measured it."""
    times = [path.read_text().split() for path in folder.glob("*.times")]
    return max(int(end) for _, end in times) - min(int(start) for start, _ in times)


def ask(command, folder, *flags):
    """Returns the rows that a command prints for the job in `folder`."""
    text = gpuprof(command, folder / "job", "--format", "json", *flags).stdout
    (rows,) = json.loads(text).values()
    return rows


def choose_change(seed, program):
    """Returns the flags of a change for `gpuprof whatif`, and the changed program."""
    rng = random.Random(seed)
    works = (line for line in program.steps[0][0] if line.operation == "work")
    scope = program.scope or rng.choice(sorted({line.scope for line in works}))
    factor = rng.choice([0.25, 0.5, 1.5])
    kind = rng.choice(["balance", "all ranks", "one rank"])
    if kind == "balance" and program.fault in ("always", "sometimes"):
        return ["--balance", scope], program.balanced(scope)
    if kind == "all ranks":
        return ["--scale", f"{scope}={factor}"], program.scaled(scope, lambda *_: factor)
    rank = rng.randrange(program.size) if program.rank is None else program.rank
    changed = program.scaled(scope, lambda other, _: factor if other == rank else 1)
    return ["--scale", f"{scope}@{rank}={factor}"], changed


def gain_error(before, after, flags):
    """Returns |predicted gain - measured gain| / run time, for two programs' folders."""
    (predicted,) = ask("whatif", before, *flags)
    run_ns = run_time_ns(before)
    return abs(predicted["saving_ns"] - (run_ns - run_time_ns(after))) / run_ns


@dataclass
class Score:
    """The counts and errors of gpuprof's answers over a series of programs."""

    faulty: int = 0
    clean: int = 0
    repeated: int = 0  # Programs that ran more than once.
    missed: list = field(default_factory=list)  # Faulty programs with a wrong answer.
    accused: list = field(default_factory=list)  # Clean programs with a blamed rank.
    # One value per program, as a fraction of its run time. gain_errors has the error of the
    # predicted gain. replay_errors has the error of the run time that `gpuprof whatif`
    # predicts when it is given no change.
    gain_errors: list = field(default_factory=list)
    replay_errors: list = field(default_factory=list)

    def add(self, seed, backend, folder, max_ranks=16):
        """Generates and runs the program of `seed` in `folder`, and scores the answers."""
        program = generate(seed, backend, max_ranks)
        flags, changed = choose_change(seed, program)
        # Another process can only slow a run down. So if the prediction misses, both
        # programs run again, and the fastest run of each counts.
        before, after = [], []
        for attempt in range(MAX_RUNS):
            before.append(folder / f"{seed}-{attempt}")
            after.append(folder / f"{seed}-{attempt}-changed")
            execute(backend, {before[-1]: program, after[-1]: changed})
            error = gain_error(
                min(before, key=run_time_ns), min(after, key=run_time_ns), flags
            )
            if error <= MAX_GAIN_ERROR:
                break
        self.gain_errors.append(error)
        self.repeated += len(before) > 1
        self.add_findings(seed, program, ask("advise", before[0]))
        (same,) = ask("whatif", before[0])
        self.replay_errors.append(abs(same["predicted_ns"] / run_time_ns(before[0]) - 1))

    def add_findings(self, seed, program, found):
        """Scores `found`, the findings of `gpuprof advise` for `program`."""
        about = f"seed {seed}, {program.pattern} on {program.size} ranks"
        if program.fault == "none":
            self.clean += 1
            blamed = [row["message"] for row in found if row["rank"] is not None]
            self.accused += [f"{about}: {blamed[0]}"] if blamed else []
            return
        self.faulty += 1
        planted = (program.rank, program.scope)
        if not found or (found[0]["rank"], found[0]["scope"]) != planted:
            said = found[0]["message"] if found else "no finding"
            self.missed.append(f"{about}, {program.fault} {planted}: {said}")

    def meets_the_targets(self):
        return (
            len(self.missed) <= 0.05 * self.faulty
            and len(self.accused) < 0.02 * self.clean
            and max(self.gain_errors) <= MAX_GAIN_ERROR
            and max(self.replay_errors) < 0.01
        )

    def __str__(self):
        def spread(errors):
            ordered = sorted(errors)
            median, high = ordered[len(ordered) // 2], ordered[len(ordered) * 95 // 100]
            return (
                f"median {median:.2%}, 95th percentile {high:.2%}, most {ordered[-1]:.2%}"
            )

        return "\n".join(
            [
                f"right rank and scope: {self.faulty - len(self.missed)} of {self.faulty}",
                f"clean programs with a culprit: {len(self.accused)} of {self.clean}",
                f"error of the gain: {spread(self.gain_errors)}",
                f"programs that ran more than once: {self.repeated}",
                f"error of a replay with no change: {spread(self.replay_errors)}",
                *self.missed,
                *self.accused,
            ]
        )


def score(backend, seeds, max_ranks=16):
    """Returns the Score of `seeds`. The programs' files go into the current folder."""
    result = Score()
    for seed in seeds:
        result.add(seed, backend, Path.cwd(), max_ranks)
    return result


if __name__ == "__main__":
    first, count = map(int, sys.argv[2:])
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        print(score(sys.argv[1], range(first, first + count)))
