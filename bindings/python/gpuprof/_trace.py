"""Reading. pyarrow is imported only when a table is asked for."""

from __future__ import annotations

import html
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from . import _command
from ._command import AnyPath, Error, TraceWarning, flags

if TYPE_CHECKING:
    import pyarrow as pa


class Trace:
    """One job's traces. Each method reads them anew, and warns of what they lack."""

    def __init__(
        self, paths: Sequence[AnyPath], filters: Mapping[str, object] = {}
    ) -> None:
        self._given = [os.path.abspath(path) for path in paths]
        self._filters = flags(filters)

    def stats(self, report: str, **options: object) -> pa.Table:
        """A report of `gpuprof stats`. `options` are its flags, as in scope="step"."""
        tables = self.reports([report], **options)
        if report not in tables:
            raise Error("stats() takes one report; reports() takes several")
        return tables[report]

    def reports(
        self, names: Sequence[str] | None = None, **options: object
    ) -> dict[str, pa.Table]:
        """Several in one reading; by default, those that matter for this trace."""
        return self._tables("stats", report=names, **options)

    def advice(self) -> pa.Table:
        """What to fix, dearest first."""
        return self._tables("advise")["findings"]

    def summary(self, top: int = 10, width: int = 100) -> str:
        """The advice and the main tables, as the command prints them."""
        advice = _command.run(self._arguments("advise", width=width), warn=False)
        tables = _command.run(self._arguments("stats", top=top, width=width))
        return (advice + b"\n" + tables).decode()

    def batches(self, kinds: Sequence[str] | None = None) -> pa.RecordBatchReader:
        """Every event, or those of some kinds such as "kernel", in bounded memory."""
        import pyarrow as pa

        from . import _arrow

        return pa.RecordBatchReader.from_batches(_arrow.EVENTS, self._batches(kinds))

    def events(self, kinds: Sequence[str] | None = None) -> pa.Table:
        """The same as one table."""
        return self.batches(kinds).read_all()

    def write_parquet(self, folder: AnyPath, kinds: Sequence[str] | None = None) -> None:
        """The same as FOLDER/rank=N/*.parquet. The folder must be new or empty."""
        from . import _arrow

        _arrow.write_parquet(self._batches(kinds), Path(folder).absolute())

    def write_report(self, path: AnyPath) -> None:
        """The HTML report."""
        _command.run(self._arguments("report", output=path))

    def export(self, path: AnyPath) -> None:
        """As `gpuprof export`: the ending gives the format."""
        _command.run(self._arguments("export", output=path))

    def __repr__(self) -> str:
        try:
            return f"<gpuprof trace {', '.join(self._paths())}>"
        except Error as error:
            return f"<gpuprof: {error}>"

    def _repr_html_(self) -> str:
        # A warning must show each time, and stay with a saved notebook's tables.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", TraceWarning)
            try:
                text = self.summary()
            except Error as error:
                text = str(error)
        lacks = "".join(f"Warning: {warning.message}\n" for warning in caught)
        return f"<pre>{html.escape(lacks + text)}</pre>"

    def _paths(self) -> list[str]:
        return self._given

    def _arguments(self, command: str, /, **options: object) -> list[str]:
        return [command, *self._filters, *flags(options), *self._paths()]

    def _tables(self, command: str, /, **options: object) -> dict[str, pa.Table]:
        from . import _arrow

        return _arrow.tables_of(
            _command.run(self._arguments(command, format="columns", **options))
        )

    def _batches(self, kinds: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
        from . import _arrow

        arguments = self._arguments("export", format="jsonl", output="-", kind=kinds)
        with _command.output_of(arguments) as lines:
            yield from _arrow.batches_of(lines)


def read(
    *paths: AnyPath,
    rank: int | Sequence[int] | None = None,
    device: int | Sequence[int] | None = None,
    since: str | timedelta | None = None,
    until: str | timedelta | None = None,
) -> Trace:
    """Opens files or folders of one job, in any format that the command reads.

    The filters are the command's; `since` and `until`, as in "1.5s", are --from and --to.
    """
    if not paths:
        raise TypeError("read() needs a file or a folder")
    for path in map(Path, paths):
        # run.gpuprof also stands for run.rank0.gpuprof and the like.
        if not path.exists() and path.suffix != ".gpuprof":
            raise Error(f"{path} does not exist")
    return Trace(paths, {"rank": rank, "device": device, "from": since, "to": until})
