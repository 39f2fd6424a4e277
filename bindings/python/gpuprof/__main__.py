"""The entry point of `python -m gpuprof`, which executes the bundled gpuprof command."""

import os
import signal
import sys

from ._command import COMMAND


def main() -> None:
    # Python ignores these signals, and a program under `gpuprof run` would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(COMMAND, ["gpuprof", *sys.argv[1:]])


if __name__ == "__main__":
    main()
