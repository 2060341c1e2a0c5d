"""Reads what a plan covers."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from rowsmith import _frames, _native
from rowsmith._convert import Source
from rowsmith.errors import InvalidInputError
from rowsmith.read import _row_kinds, _torch
from rowsmith.read._projection import Projection
from rowsmith.read.plan import Split, _PlannedSplit
from rowsmith.schema.data_types import PyarrowFieldParser
from rowsmith.table.row.generic_row import GenericRow

if TYPE_CHECKING:
    import pandas
    import ray

    from rowsmith.table.file_store_table import FileStoreTable


class TableRead:
    """Comes from `ReadBuilder.new_read`. The executor sets the parallelism, whatever is given."""

    def __init__(self, table: FileStoreTable, query: dict[str, Any]) -> None:
        self.table = table
        self.include_row_kind = False
        """Whether each row's kind is in a first column `_row_kind`."""
        self._is_of_stream = False
        self._query = query
        self._projection: Projection | None = None

    def to_arrow(
        self,
        splits: Sequence[Split],
        parallelism: int | None = None,
        blob_parallelism: int | None = None,
    ) -> pa.Table:
        rows = self._rows(splits)
        return pa.Table.from_batches(rows.batches, rows.schema)

    def to_arrow_batch_reader(
        self,
        splits: Sequence[Split],
        blob_parallelism: int | None = None,
        parallelism: int | None = None,
    ) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(*self._rows(splits))

    def to_pandas(
        self, splits: Sequence[Split], parallelism: int | None = None
    ) -> pandas.DataFrame:
        return _frames.to_pandas(self.to_arrow(splits))

    def to_iterator(self, splits: Sequence[Split]) -> Iterator[GenericRow]:
        rows = self._rows(splits)
        fields = PyarrowFieldParser.to_paimon_schema(rows.schema)
        blobs = {field.name: field.type for field in self.table._blob_fields()}
        for field in fields:
            field.type = blobs.get(field.name, field.type)
        file_io = self.table.file_io if self.table.options.blob_as_descriptor() else None

        def rows_of(batch: pa.RecordBatch) -> Iterator[GenericRow]:
            # By place, since a projection may name a column twice.
            for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                row = GenericRow(list(cells), fields)
                row._file_io = file_io
                yield row

        each = itertools.chain.from_iterable(map(rows_of, rows.batches))
        return map(_row_kinds.with_own_kind, each) if self.include_row_kind else each

    def to_duckdb(
        self,
        splits: Sequence[Split],
        table_name: str,
        connection: Any = None,
        parallelism: int | None = None,
    ) -> Any:
        """Reads the rows into memory, and gives them a name in a DuckDB connection."""
        if connection is None:
            import duckdb

            connection = duckdb.connect()
        connection.register(table_name, self.to_arrow(splits))
        return connection

    def to_ray(
        self,
        splits: Sequence[Split],
        *,
        ray_remote_args: Mapping[str, Any] | None = None,
        concurrency: int | None = None,
        override_num_blocks: int | None = None,
        **read_args: Any,
    ) -> ray.data.Dataset:
        """A lazy dataset, with a task for each split. `read_args` go to `map_batches`."""
        from rowsmith.ray._read import of_splits, task_options

        more = task_options(ray_remote_args, concurrency, read_args)
        return of_splits(self, splits, override_num_blocks, more)

    def to_torch(
        self,
        splits: Sequence[Split],
        streaming: bool = False,
        prefetch_concurrency: int = 1,
        *,
        batch_format: str = "row",
        batch_size: int | None = None,
        to_tensor_fn: Callable[[pa.RecordBatch], Any] | None = None,
        shuffle: bool = False,
        seed: int = 0,
        buffer_size: int = 1000,
        max_buffer_input_splits: int = 10,
        auto_detect_rank: bool = False,
        sharding_rank: int | None = None,
        sharding_world_size: int | None = None,
    ) -> Any:
        """A dataset for PyTorch's `DataLoader`: the rows in memory or, with `streaming`, an
        iterable whose splits the workers share. A shuffle mixes four splits at a time in 64 MB."""
        items = _torch.items(batch_format, batch_size, to_tensor_fn)
        rank = _torch.rank(auto_detect_rank, sharding_rank, sharding_world_size)
        if streaming:
            return _torch.Streamed(self, list(splits), items, seed if shuffle else None, rank)
        if shuffle or batch_format != "row" or rank != (0, 1):
            raise InvalidInputError("shuffling, sharding and batches need `streaming=True`")
        return _torch.InMemory(self.to_arrow(splits))

    def _rows(self, splits: Sequence[Split]) -> Source:
        rows = self._stored(splits)
        if self._projection is not None:
            rows = self._projection.applied(rows)
        if self.include_row_kind:
            return _row_kinds.with_kinds_first(rows)
        return _row_kinds.without_retractions(rows) if self._is_of_stream else rows

    def _stored(self, splits: Sequence[Split]) -> Source:
        """The whole columns of the rows of `splits`."""
        native = self.table._reader.native
        planned = [split for split in splits if isinstance(split, _PlannedSplit)]
        if not splits:
            return self._source(native.read({**self._query, "limit": 0}, None))
        if len(splits) == 1 and not planned:
            return self._source(native.read(splits[0]._query(self.table, self._query), None))
        versions = {(split.after, split._files.snapshot) for split in planned}
        # One plan has two snapshots if the table has a fallback branch.
        is_mixed = len(versions) > 1 and len({split._plan_id for split in planned}) > 1
        if len(planned) < len(splits) or is_mixed:
            raise InvalidInputError("the splits come from more than one plan, of other snapshots")
        runs = (self._run(list(run)) for _, run in itertools.groupby(planned, _run_of))
        first = next(runs)
        batches = itertools.chain(first.batches, (each for run in runs for each in run.batches))
        limit = self._query.get("limit")
        return Source(first.schema, batches if limit is None else _at(batches, range(limit)))

    def _run(self, splits: Sequence[_PlannedSplit]) -> Source:
        window = splits[0]._window
        query = splits[0]._query(self.table, self._query)
        if window is not None:
            query["limit"] = window.stop
        files = [split._files._native for split in splits]
        rows = self._source(self.table._reader.native.read_splits(files, query))
        return rows if window is None else Source(rows.schema, _at(rows.batches, window))

    @staticmethod
    def _source(stream: _native.Stream) -> Source:
        batches = map(pa.record_batch, iter(stream.next_batch, None))
        return Source(pa.schema(stream.schema()), batches)


def _run_of(split: _PlannedSplit) -> object:
    """What the splits that one reading takes have in common. One with a window is read alone."""
    return (split._plan_id, split._ranges) if split._window is None else object()


def _at(batches: Iterator[pa.RecordBatch], places: range) -> Iterator[pa.RecordBatch]:
    seen = 0
    while seen < places.stop and (batch := next(batches, None)) is not None:
        wanted = batch[max(places.start - seen, 0) : places.stop - seen]
        seen += batch.num_rows
        if wanted.num_rows:
            yield wanted
