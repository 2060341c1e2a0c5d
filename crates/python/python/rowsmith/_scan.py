"""Rows that are read when they are asked for."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from rowsmith import _convert, _display, _frames, _native
from rowsmith._progress import Progress, reporting
from rowsmith._reading import Reading
from rowsmith.errors import RowsmithError

if TYPE_CHECKING:
    import pandas


class Scan(_display.Shown):
    """The result of `Table.scan`: an Arrow C stream that pyarrow, Polars and DuckDB can read.

    It can be read any number of times. Every reading gives the rows of the same snapshot, also
    in a process that got the scan through a pickle.
    """

    def __init__(self, start: Callable[[], _native.Stream]) -> None:
        first = start()
        self._start = start
        self._unread = {os.getpid(): first}
        self.schema: pa.Schema = pa.schema(first.schema())
        self.executor: str = first.executor()["name"]
        self.snapshot: int | None = first.snapshot()
        """The snapshot that it reads: the position for `scan(after=...)`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Scan, (self._start,)

    def __repr__(self) -> str:
        return str(self)

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._stream().export(requested_schema)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return map(pa.record_batch, iter(self._stream().next_batch, None))

    def to_reader(self) -> pa.RecordBatchReader:
        """Streams the rows in bounded memory."""
        return pa.RecordBatchReader.from_batches(self.schema, iter(self))

    def to_arrow(self, *, progress: Progress = False) -> pa.Table:
        """Reads all rows into memory."""
        with reporting(progress) as on_progress:
            return _convert.table(self._stream().read_all(on_progress))

    def to_pandas(self) -> pandas.DataFrame:
        """Reads all rows into a pandas frame that can be written back without changing a cell."""
        return _frames.to_pandas(self.to_arrow())

    def head(self, n: int = 5) -> pa.Table:
        """Its first `n` rows."""
        start = self._start.narrowed(limit=n) if isinstance(self._start, Reading) else self._start
        batches = map(pa.record_batch, iter(start().next_batch, None))
        return _convert.first_rows(self.schema, batches, n)

    def _summary(self) -> _display.Summary:
        title = "Scan of an empty table"
        if self.snapshot is not None:
            title = f"Scan of snapshot {self.snapshot}"
        try:
            return _display.preview(title, self.head(_display.PREVIEW_ROWS + 1))
        except RowsmithError as error:
            return _display.Summary(title, note=f"Its rows cannot be read: {error}")

    def _stream(self) -> _native.Stream:
        return self._unread.pop(os.getpid(), None) or self._start()
