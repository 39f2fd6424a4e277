"""Generates parallel programs with one planted fault or none, from a seed.

A planted fault is extra work on one rank, in one scope (a named, timed block). judge.py
checks that gpuprof finds that rank and scope.

A program is one script for each rank. tests/mpi/scripted.cc runs the scripts with MPI, and
tests/programs/scripted_gloo.py with torch.distributed on Gloo. A rank sleeps instead of
computing, so that sixteen ranks fit on two cores.

Each line of a script is OPERATION SCOPE TARGET AMOUNT:

    step                              begins a step
    split, TARGET = color             adds a group, as MPI_Comm_split does; group 0 is all
    work, AMOUNT = microseconds       sleeps
    spin, AMOUNT = microseconds       uses that much CPU time; only with MPI
    send, recv, isend, irecv          TARGET is the peer, and AMOUNT the bytes
    allreduce, iallreduce, broadcast  TARGET is the group
    wait                              waits for all nonblocking operations
"""

import random
from dataclasses import dataclass, replace

SCOPES = "flux chemistry radiation particles stencil smooth assemble limiter".split()
# The base time in microseconds, by backend. Each of a step's three scopes works for 0.2 to
# 0.7 times as long. Gloo's steps are longer because a torch.distributed call takes far more
# CPU time than an MPI call.
STEP_US = {"mpi": 24_000, "gloo": 120_000}


@dataclass(frozen=True)
class Line:
    """One line of a rank's script. The module docstring explains the fields."""

    operation: str
    scope: str = "-"
    target: int = 0
    amount: int = 0


@dataclass
class Program:
    """The scripts of all ranks, and the planted fault with its rank and scope."""

    pattern: str
    # steps[rank][step] is a list of Lines. splits[rank] has the colors of the "split" lines
    # with which that rank's script begins.
    steps: list
    splits: list
    # "none", "always" (the rank is slow in every step), "sometimes" (in 2 to 4 steps), or
    # "extra" (in 2 to 4 steps, the rank runs a scope that no other rank has).
    fault: str = "none"
    rank: int | None = None
    scope: str | None = None

    @property
    def size(self):
        return len(self.steps)

    def write(self, folder):
        folder.mkdir()
        for rank, steps in enumerate(self.steps):
            lines = [Line("split", target=color) for color in self.splits[rank]]
            for step in steps:
                lines += [Line("step"), *step]
            text = (f"{x.operation} {x.scope} {x.target} {x.amount}\n" for x in lines)
            (folder / str(rank)).write_text("".join(text))

    def work_us(self, rank, step, scope=None):
        """Returns a rank's work in one step: in `scope`, or else in all scopes."""
        lines = self.steps[rank][step]
        return sum(
            x.amount for x in lines if x.operation == "work" and scope in (None, x.scope)
        )

    def scaled(self, scope, factor_of):
        """Returns a copy whose work in `scope` is multiplied by factor_of(rank, step)."""

        def scale(line, rank, step):
            if line.operation != "work" or line.scope != scope:
                return line
            return replace(line, amount=round(line.amount * factor_of(rank, step)))

        steps = [
            [[scale(line, rank, i) for line in lines] for i, lines in enumerate(own)]
            for rank, own in enumerate(self.steps)
        ]
        return replace(self, steps=steps)

    def balanced(self, scope):
        """Returns a copy in which all ranks work equally long in `scope`, in each step."""

        def factor_of(rank, step):
            times = [self.work_us(other, step, scope) for other in range(self.size)]
            return sum(times) / self.size / times[rank]

        return self.scaled(scope, factor_of)


def exchange(rank, size, offsets, nbytes):
    """Returns the nonblocking calls that exchange halos with the ranks at `offsets`."""
    peers = sorted({(rank + d * offset) % size for offset in offsets for d in (-1, 1)})
    return [
        Line(operation, "exchange", peer, nbytes)
        for operation in ("irecv", "isend")
        for peer in peers
        if peer != rank
    ]


# The next four functions are the communication patterns. Each takes a random generator, the
# number of ranks, three "work" lines and a message size. It returns a function lines(rank,
# step), which gives the script lines of that step.


def halo(rng, size, work, nbytes):
    offsets = rng.choice([[1], [1, 4]])
    reduce_every = rng.choice([1, 5, 1000])

    def lines(rank, step):
        swap = [*exchange(rank, size, offsets, nbytes), Line("wait", "exchange")]
        end = [Line("allreduce", "dt", 0, 8)] if (step + 1) % reduce_every == 0 else []
        return [work[0], *swap, work[1], *swap, work[2], *end]

    return lines


def pipeline(rng, size, work, nbytes):
    pieces = rng.choice([4, 8])
    has_reduction = rng.random() < 0.6

    def lines(rank, step):
        piece = [
            *([Line("recv", "pass", rank - 1, nbytes)] if rank > 0 else []),
            *(replace(line, amount=line.amount // pieces) for line in work),
            *([Line("send", "pass", rank + 1, nbytes)] if rank < size - 1 else []),
        ]
        return piece * pieces + ([Line("allreduce", "dt", 0, 8)] if has_reduction else [])

    return lines


def groups(rng, size, work, nbytes):
    """The ranks form a grid, whose rows are group 1 and whose columns are group 2."""
    in_rows = rng.choice(["allreduce", "broadcast"])

    def lines(rank, step):
        rows = Line(in_rows, "rows", 1, nbytes)
        return [work[0], rows, work[1], Line("allreduce", "columns", 2, nbytes), work[2]]

    return lines


def overlap(rng, size, work, nbytes):
    is_collective = rng.random() < 0.5

    def lines(rank, step):
        reduction = [Line("iallreduce", "exchange", 0, nbytes)]
        start = reduction if is_collective else exchange(rank, size, [1], nbytes)
        finish = Line("wait", "exchange")
        return [work[0], *start, work[1], finish, work[2], Line("allreduce", "dt", 0, 8)]

    return lines


def plant(rng, program, scopes):
    """Returns the program with a fault that adds 20% to 80% to its run time."""
    fault = rng.choice(["always", "sometimes", "extra"])
    rank, scope = rng.randrange(program.size), rng.choice(scopes)
    count = len(program.steps[0])
    step_us = program.work_us(0, 0)
    if program.pattern == "pipeline":  # Filling the pipeline lengthens each step.
        pieces = sum(line.scope == scope for line in program.steps[0][0])
        step_us *= 1 + (program.size - 1) / pieces
    slow = (
        range(count) if fault == "always" else rng.sample(range(count), rng.randint(2, 4))
    )
    extra_us = rng.uniform(0.2, 0.8) * step_us * count / len(slow)
    if fault == "extra":
        scope = "checkpoint"
        for step in slow:
            program.steps[rank][step].insert(0, Line("work", scope, 0, round(extra_us)))
    else:
        own_us = program.work_us(rank, 0, scope)
        program = program.scaled(
            scope, lambda r, step: 1 + extra_us / own_us * (r == rank and step in slow)
        )
    return replace(program, fault=fault, rank=rank, scope=scope)


def generate(seed, backend, max_ranks=16):
    """Returns the program of a seed. Every third seed has no fault."""
    rng = random.Random(seed)
    size = rng.randint(2, max_ranks)
    pattern = rng.choice([halo, pipeline, groups, overlap])
    scopes = rng.sample(SCOPES, 3)
    work = [
        Line("work", name, 0, round(STEP_US[backend] * rng.uniform(0.2, 0.7)))
        for name in scopes
    ]
    lines = pattern(rng, size, work, rng.choice([8, 1000, 20_000]))

    def jitter(line):
        if line.operation != "work":
            return line
        return replace(line, amount=round(line.amount * rng.uniform(0.95, 1.05)))

    count = rng.randint(12, 20)
    steps = [
        [[jitter(line) for line in lines(rank, step)] for step in range(count)]
        for rank in range(size)
    ]
    width = rng.randint(2, 4)
    splits = [
        [rank // width, rank % width] if pattern is groups else [] for rank in range(size)
    ]
    program = Program(pattern.__name__, steps, splits)
    return program if seed % 3 == 0 else plant(rng, program, scopes)
