"""Regenerates the command output that the manual shows.

    GPUPROF_TEST_BUILD=build/dev GPUPROF_TEST_TRACES=FOLDER python tests/e2e/doc_output.py

In a page, each generated `text` block follows a comment of this form:

    <!-- gpuprof stats resnet.json.gz --report steps --top 3 | paragraphs 1 -->

The part after the bar says how much of the standard output to keep: the first N
`paragraphs` (a table with its title and notes is one paragraph), or the first N `lines`.
The trace names in the command are the keys of PUBLIC, CHECKED_IN and GENERATED.
"""

from __future__ import annotations

import re
import shlex
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from conftest import BIN, SOURCE, gpuprof, run
from examples import PAGES
from recordings import TRACES

DEFAULT_WIDTH = 118
BLOCK = re.compile(
    r"^<!-- gpuprof (.*) \| (paragraphs|lines) (\d+) -->\n```text\n((?s:.*?))^```$",
    re.MULTILINE,
)

# Other projects' recordings of real GPUs, as paths under GPUPROF_TEST_TRACES.
PUBLIC = {
    "alexnet.json.gz": "kineto/a100_cupti_counters_no_kernels.json.gz",
    "bfs.txt": "nvprof_text/v100_bfs_unified_memory_gpu_trace.txt",
    "bert.json.gz": "kineto/h100_bert_small_mostly_idle.json.gz",
    "capture.json.gz": "kineto/rocm_vllm_decode_graph.capture.json.gz",
    "cloverleaf.sqlite.gz": "nsys/a100_cloverleaf_2024.sqlite.gz",
    "copies.nvvp.gz": "nvprof/titanv_copies_only.nvvp.gz",
    "ddp.json.gz": "kineto/a100_ddp_nccl_metadata.json.gz",
    "dlrm": "kineto/dlrm_8rank_v100",
    "graph.sqlite.gz": "nsys/rtx3060_cuda_graph_2025.sqlite.gz",
    "memory.pickle.gz": "memory_snapshot/transformer_training.pickle.gz",
    "ncu.csv": "ncu/t4_copy_kernel.csv",
    "qwen.json.gz": "kineto/h100_qwen_missing_launches.json.gz",
    "resnet.json.gz": "kineto/v100_resnet50_2021_loader_bound.json.gz",
    "saxpy.sqlite.gz": "nsys/a100_mpi_saxpy_rank0_2022.sqlite.gz",
    "smi.csv": "nvidia_smi/p100_2gpu_query.csv",
    "streams.sqlite.gz": "nsys/gtx1060_windows_streams_2022.sqlite.gz",
    "vllm.json.gz": "kineto/rocm_vllm_decode_graph.json.gz",
}

# gpuprof's own traces. Those in doc_traces have rows that no released trace has:
# - hang.gpuprof: the case "hang" of tests/mpi/cases.cc on four ranks, killed with SIGKILL.
# - energy.gpuprof: `phases gpu=0 settle=300 step forward=500 backward=900 step
#   forward=500 backward=900 step` (tests/programs/phases.cc), on one simulated GPU.
# - day.gpuprof: `long_run steps 1 3` (tests/programs/long_run.cc), as a summary with an
#   interval of 1 h.
# - solver.gpuprof and server.gpuprof: `annotated multigrid` and `annotated serve`
#   (tests/programs/annotated.cc).
# - gil.gpuprof: `python_threads.py gil` (tests/programs), with `--trace python,os`.
CHECKED_IN = {
    path.name: path
    for folder in ["tests/released/0.1", "tests/e2e/doc_traces"]
    for path in (SOURCE / folder).glob("*.gpuprof")
}


def solver_job(ranks: int, *work_us: int) -> list[str]:
    """The command for a synthetic job. `work_us` has each rank's time, step by step."""
    times_ns = [str(1000 * us) for us in (1000, *work_us)]  # MPI_Init comes first.
    return ["built_solver", "{folder}", str(ranks), *times_ns]


# Synthetic MPI jobs, which a program of tests/programs writes with fixed timestamps.
GENERATED = {
    "cube": ["built_cube", "2", "{folder}"],
    "n1": solver_job(1, 800_000),
    "n2": solver_job(2, 400_000, 420_000),
    "n4": solver_job(4, *[200_000] * 3, 260_000),
    "n8": solver_job(8, *[100_000] * 7, 170_000),
    "old": solver_job(2, 10_000, 10_100, 10_200, 10_000, 9_900, 10_000),
    "new": solver_job(2, 12_000, 12_100, 12_200, 12_000, 11_900, 12_000),
}


class Block(NamedTuple):
    """One `text` block in a page, with the fields of the comment that precedes it."""

    arguments: str
    unit: str
    limit: int
    text: str

    @classmethod
    def from_match(cls, match: re.Match[str]) -> Block:
        return cls(match[1], match[2], int(match[3]), match[4])

    def has_inputs(self) -> bool:
        """False if the command reads a public recording that is not on this machine."""
        names = PUBLIC.keys() & shlex.split(self.arguments)
        return all((TRACES / PUBLIC[name]).exists() for name in names)

    def generate(self) -> str:
        """Runs the command, and returns the text that the block should have."""
        words = shlex.split(self.arguments)
        width = [] if "--width" in words else ["--width", DEFAULT_WIDTH]
        with tempfile.TemporaryDirectory() as folder:
            for word in words:
                provide_trace(Path(folder), word)
            output = gpuprof(*words, *width, cwd=folder).stdout
        separator = "\n\n" if self.unit == "paragraphs" else "\n"
        kept = separator.join(output.split(separator)[: self.limit])
        lines = [f"$ gpuprof {self.arguments}", *kept.rstrip().splitlines()]
        return "".join(f"{line.rstrip()}\n" for line in lines)


def provide_trace(folder: Path, name: str) -> None:
    """Puts the trace `name` into `folder`. Does nothing if `name` is not a trace."""
    if name in PUBLIC:
        (folder / name).symlink_to((TRACES / PUBLIC[name]).resolve())
    elif name in CHECKED_IN:
        (folder / name).symlink_to(CHECKED_IN[name])
    elif name in GENERATED:
        program, *arguments = GENERATED[name]
        run(BIN / program, *(word.format(folder=folder / name) for word in arguments))


def output_blocks(page: Path) -> list[Block]:
    text = page.read_text(encoding="utf-8")
    return [Block.from_match(match) for match in BLOCK.finditer(text)]


def regenerate(match: re.Match[str]) -> str:
    """Returns the text of a BLOCK match, with the command's output brought up to date."""
    block = Block.from_match(match)
    if not block.has_inputs():
        print(f"no recording, so unchanged: {block.arguments}", file=sys.stderr)
        return match[0]
    return f"{match.string[match.start() : match.start(4)]}{block.generate()}```"


def main() -> None:
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        page.write_text(BLOCK.sub(regenerate, text), encoding="utf-8")


if __name__ == "__main__":
    main()
