"""How many buckets each partition of a table with `bucket` = -2 gets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from rowsmith import _convert
from rowsmith._writing import Writing
from rowsmith.errors import InvalidInputError
from rowsmith.schema.data_types import PyarrowFieldParser

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable

Partition: TypeAlias = tuple[Any, ...]


class PostponeBucketPlan:
    """Bucket counts by the values of a partition. It pickles."""

    def __init__(self, num_buckets: Mapping[Partition, int]) -> None:
        self._counts = dict(num_buckets)

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch | pa.Table) -> PostponeBucketPlan:
        """Takes the last column for the counts and the others for the partition, whatever their
        names."""
        return cls({partition: count for partition, (count,) in _rows(batch, 1)})

    def to_arrow(self, table: FileStoreTable) -> pa.RecordBatch:
        """The partition columns, and then `total_buckets`."""
        if not all(type(count) is int and 0 < count < 2**31 for count in self._counts.values()):
            raise InvalidInputError("a bucket count must be an integer from 1 to 2^31-1")
        counts = {partition: (count,) for partition, count in self._counts.items()}
        return _batch(table, counts, [pa.field("total_buckets", pa.int32(), nullable=False)])

    def contains(self, partition: Sequence[Any]) -> bool:
        return tuple(partition) in self._counts

    def num_buckets(self, partition: Sequence[Any]) -> int:
        if not self.contains(partition):
            raise InvalidInputError(f"the bucket plan lacks the partition {tuple(partition)}")
        return self._counts[tuple(partition)]

    def as_dict(self) -> dict[Partition, int]:
        return dict(self._counts)


class PostponeBucketPlanner:
    """Plans from the files that the table has on construction, through its selected executor.

    `known_num_buckets` and `postpone_row_counts` take the place of what those files say.
    """

    def __init__(
        self,
        table: FileStoreTable,
        known_num_buckets: Mapping[Partition, int] | None = None,
        postpone_row_counts: Mapping[Partition, int] | None = None,
    ) -> None:
        self._table = table
        is_told = known_num_buckets is not None
        self._native = table._handle.native.bucket_planner(Writing(overwrites=is_told))
        self._known = dict(known_num_buckets or {})
        self._pending = None if postpone_row_counts is None else dict(postpone_row_counts)

    @property
    def executor(self) -> str:
        """`native` or `fallback`."""
        return str(self._native.executor()["name"])

    def current_plan(self) -> PostponeBucketPlan:
        """The partitions that have buckets already."""
        return self._with_known(self._native.current_plan())

    def input_partition_stats(self, data: Any) -> dict[Partition, tuple[int, int]]:
        """The rows and bytes that `data` has in each partition."""
        stats: dict[Partition, tuple[int, int]] = {}
        for batch in _convert.streamed(data, self._table._handle.types()).batches:
            for partition, (rows, size) in _rows(pa.record_batch(self._native.measure(batch)), 2):
                rows_before, size_before = stats.get(partition, (0, 0))
                stats[partition] = (rows_before + rows, size_before + size)
        return stats

    def plan(
        self,
        partition_stats: Mapping[Partition, tuple[int, int]],
        include_postpone_rows: bool = True,
    ) -> PostponeBucketPlan:
        """The known counts, and for each other partition a power of two that holds its rows."""
        stats = dict(partition_stats)
        if include_postpone_rows and self._pending is not None:
            for partition, (rows, size) in partition_stats.items():
                total = rows + self._pending.get(partition, 0)
                stats[partition] = (total, -(-size * total // max(rows, 1)))
        measures = _batch(self._table, stats, [pa.field(n, pa.int64()) for n in ("rows", "bytes")])
        with_pending = include_postpone_rows and self._pending is None
        return self._with_known(self._native.plan(measures, with_pending))

    def _with_known(self, native_plan: Any) -> PostponeBucketPlan:
        planned = PostponeBucketPlan.from_arrow(pa.record_batch(native_plan))
        return PostponeBucketPlan(planned.as_dict() | self._known)


def _rows(batch: pa.RecordBatch | pa.Table, numbers: int) -> list[tuple[Partition, Partition]]:
    rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
    return [(row[:-numbers], row[-numbers:]) for row in rows]


def _batch(
    table: FileStoreTable, rows: Mapping[Partition, Sequence[int]], numbers: list[pa.Field]
) -> pa.RecordBatch:
    keys = PyarrowFieldParser.from_paimon_schema(table._partition_fields())
    if any(len(partition) != len(keys) for partition in rows):
        raise InvalidInputError(f"a partition is a tuple of the values of {keys.names}")
    schema, whole = pa.schema([*keys, *numbers]), [(*key, *rest) for key, rest in rows.items()]
    columns = [pa.array([row[at] for row in whole], field.type) for at, field in enumerate(schema)]
    return pa.RecordBatch.from_arrays(columns, schema=schema)
