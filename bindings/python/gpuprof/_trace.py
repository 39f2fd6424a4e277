"""Reads traces by running the gpuprof command. pyarrow is imported only for tables."""

from __future__ import annotations

import html
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from . import _command
from ._command import AnyPath, Error, TraceWarning, format_flags

if TYPE_CHECKING:
    import pyarrow as pa


class Trace:
    """The traces of one job (all processes of one run), as returned by gpuprof.read().

    Each method reads the files again, and issues a TraceWarning if data is missing.
    """

    def __init__(
        self, paths: Sequence[AnyPath], filters: Mapping[str, object] = {}
    ) -> None:
        self._files = [os.path.abspath(path) for path in paths]
        self._filters = format_flags(filters)

    def stats(self, report: str, **options: object) -> pa.Table:
        """Returns a report of `gpuprof stats`; `options` are flags like scope="step"."""
        tables = self.reports([report], **options)
        if report not in tables:
            raise Error("stats() takes one report; reports() takes several")
        return tables[report]

    def reports(
        self, names: Sequence[str] | None = None, **options: object
    ) -> dict[str, pa.Table]:
        """Returns several reports from one pass; by default, all that are relevant."""
        return self._tables("stats", report=names, **options)

    def advice(self) -> pa.Table:
        """Returns the findings of `gpuprof advise`, largest saving first."""
        return self._tables("advise")["findings"]

    def whatif(
        self,
        scale: Mapping[str, float] | None = None,
        balance: Sequence[str] | str = (),
        ideal_network: bool = False,
    ) -> pa.Table:
        """Returns the run time that `gpuprof whatif` predicts after these changes."""
        from . import _arrow

        flags = [f"--scale={name}={factor}" for name, factor in (scale or {}).items()]
        names = [balance] if isinstance(balance, str) else balance
        flags += [f"--balance={name}" for name in names]
        flags += ["--ideal-network"] if ideal_network else []
        command, *rest = self._arguments("whatif", format="columns")
        return _arrow.parse_tables(_command.run([command, *flags, *rest]))["whatif"]

    def summary(self, top: int = 10, width: int = 100) -> str:
        """Returns the advice and the main tables, as the command prints them."""
        advice = _command.run(self._arguments("advise", width=width), warn=False)
        tables = _command.run(self._arguments("stats", top=top, width=width))
        return (advice + b"\n" + tables).decode()

    def batches(self, kinds: Sequence[str] | None = None) -> pa.RecordBatchReader:
        """Streams all events, or those of some `kinds` ("kernel"), in bounded memory."""
        import pyarrow as pa

        from . import _arrow

        return pa.RecordBatchReader.from_batches(_arrow.EVENTS, self._batches(kinds))

    def events(self, kinds: Sequence[str] | None = None) -> pa.Table:
        """Returns the events of batches() as one table."""
        return self.batches(kinds).read_all()

    def write_parquet(self, folder: AnyPath, kinds: Sequence[str] | None = None) -> None:
        """Writes the events to FOLDER/rank=N/*.parquet. The folder must be new or empty."""
        from . import _arrow

        _arrow.write_parquet(self._batches(kinds), Path(folder).absolute())

    def write_report(self, path: AnyPath) -> None:
        """Writes the HTML report."""
        _command.run(self._arguments("report", output=path))

    def export(self, path: AnyPath) -> None:
        """Runs `gpuprof export`. The file extension of `path` selects the format."""
        _command.run(self._arguments("export", output=path))

    def __repr__(self) -> str:
        try:
            return f"<gpuprof trace {', '.join(self._paths())}>"
        except Error as error:
            return f"<gpuprof: {error}>"

    def _repr_html_(self) -> str:
        # Put warnings into the HTML, so that they appear every time and are saved with the
        # notebook.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", TraceWarning)
            try:
                text = self.summary()
            except Error as error:
                text = str(error)
        notes = "".join(f"Warning: {warning.message}\n" for warning in caught)
        return f"<pre>{html.escape(notes + text)}</pre>"

    def _paths(self) -> list[str]:
        """Returns the paths to read. Profile overrides this and _arguments()."""
        return self._files

    def _arguments(self, command: str, /, **options: object) -> list[str]:
        """Returns the arguments that run `gpuprof COMMAND` on this job."""
        return [command, *self._filters, *format_flags(options), *self._paths()]

    def _tables(self, command: str, /, **options: object) -> dict[str, pa.Table]:
        from . import _arrow

        return _arrow.parse_tables(
            _command.run(self._arguments(command, format="columns", **options))
        )

    def _batches(self, kinds: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
        from . import _arrow

        arguments = self._arguments("export", format="batches", output="-", kind=kinds)
        with _command.open_output(arguments) as stream:
            yield from _arrow.read_batches(stream)


def read(
    *paths: AnyPath,
    rank: int | Sequence[int] | None = None,
    device: int | Sequence[int] | None = None,
    since: str | timedelta | None = None,
    until: str | timedelta | None = None,
) -> Trace:
    """Opens files or folders of one job, in any format that the command reads.

    The filters match the command's flags. `since` and `until`, as in "1.5s", correspond to
    --from and --to.
    """
    if not paths:
        raise TypeError("read() needs a file or a folder")
    for path in map(Path, paths):
        # run.gpuprof need not exist, because it also matches run.rank0.gpuprof and so on.
        if not path.exists() and path.suffix != ".gpuprof":
            raise Error(f"{path} does not exist")
    return Trace(paths, {"rank": rank, "device": device, "from": since, "to": until})
