"""Describes a read that follows new snapshots."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from rowsmith.common.predicate import Predicate
from rowsmith.common.predicate_builder import PredicateBuilder
from rowsmith.errors import UnsupportedError
from rowsmith.read.read_builder import ReadBuilder
from rowsmith.read.streaming_table_scan import AsyncStreamingTableScan
from rowsmith.read.table_read import TableRead
from rowsmith.schema.data_types import DataField
from rowsmith.table._travel import INCREMENTAL

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable


class StreamReadBuilder:
    def __init__(self, table: FileStoreTable) -> None:
        self.table = table
        self._read = ReadBuilder(table)
        self._poll_interval_ms = 1000
        self._consumer_id: str | None = None
        self._include_row_kind = False
        self._bucket_filter: Callable[[int], bool] | None = None

    def with_filter(self, predicate: Predicate | None) -> StreamReadBuilder:
        self._read.with_filter(predicate)
        return self

    def with_projection(self, projection: Sequence[str] | None) -> StreamReadBuilder:
        self._read.with_projection(projection)
        return self

    def with_poll_interval_ms(self, poll_interval_ms: int) -> StreamReadBuilder:
        self._poll_interval_ms = poll_interval_ms
        return self

    def with_include_row_kind(self, include: bool = True) -> StreamReadBuilder:
        """Gives each row's kind in a first column `_row_kind`. Without it, the rows that take
        another back, of the kinds `-U` and `-D`, are left out."""
        self._include_row_kind = include
        return self

    def with_consumer_id(self, consumer_id: str) -> StreamReadBuilder:
        """Keeps the position in the table under this name, and starts from there."""
        self._consumer_id = consumer_id
        return self

    def with_bucket_filter(self, bucket_filter: Callable[[int], bool]) -> StreamReadBuilder:
        """Reads just the buckets whose numbers pass, so that several readers can share a table."""
        self._bucket_filter = bucket_filter
        return self

    def with_buckets(self, bucket_ids: Iterable[int]) -> StreamReadBuilder:
        return self.with_bucket_filter(frozenset(bucket_ids).__contains__)

    def read_type(self) -> list[DataField]:
        return self._read.read_type()

    def new_predicate_builder(self) -> PredicateBuilder:
        return self._read.new_predicate_builder()

    def new_streaming_scan(self) -> AsyncStreamingTableScan:
        if self.table.table_schema.options.get(INCREMENTAL):
            raise UnsupportedError(f"a stream takes no `{INCREMENTAL}`; use a read builder")
        scan = AsyncStreamingTableScan(self.table, self._poll_interval_ms, self._consumer_id)
        scan._query = self._read._query() | {"changelog": True}
        scan._bucket_filter = self._bucket_filter
        return scan

    def new_read(self) -> TableRead:
        read = TableRead(self.table, self._read._query())
        read.include_row_kind = self._include_row_kind
        read._is_of_stream = True
        read._projection = self._read._nested()
        return read
