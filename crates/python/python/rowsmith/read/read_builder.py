"""Describes a read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rowsmith.common.predicate import Predicate
from rowsmith.common.predicate_builder import PredicateBuilder
from rowsmith.errors import InvalidInputError
from rowsmith.read.table_read import TableRead
from rowsmith.read.table_scan import TableScan
from rowsmith.schema.data_types import AtomicType, DataField

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable

_ROW_ID = DataField(2147483642, "_ROW_ID", AtomicType("BIGINT", nullable=False))


class ReadBuilder:
    def __init__(self, table: FileStoreTable) -> None:
        self.table = table
        self._filter: Predicate | None = None
        self._partition_filter: Predicate | None = None
        self._projection: list[str] | None = None
        self._limit: int | None = None

    def with_filter(self, predicate: Predicate | None) -> ReadBuilder:
        self._filter = predicate
        return self

    def with_partition_filter(self, partition_filter: Predicate | None) -> ReadBuilder:
        self._partition_filter = partition_filter
        return self

    def with_projection(self, projection: Sequence[str] | None) -> ReadBuilder:
        self._projection = list(projection) if projection else None
        return self

    def with_limit(self, limit: int | None) -> ReadBuilder:
        self._limit = limit
        return self

    def read_type(self) -> list[DataField]:
        known = {field.name: field for field in [*self.table.fields, _ROW_ID]}
        if unknown := [name for name in self._projection or () if name not in known]:
            raise InvalidInputError(f"there is no column `{unknown[0]}`")
        return [known[name] for name in self._projection or self.table.field_names]

    def new_predicate_builder(self) -> PredicateBuilder:
        return PredicateBuilder([*self.table.fields, _ROW_ID])

    def new_scan(self) -> TableScan:
        scan = TableScan(self.table)
        scan._query = self._query()
        return scan

    def new_read(self) -> TableRead:
        return TableRead(self.table, self._query())

    def _query(self) -> dict[str, Any]:
        filters = [each._expression for each in (self._filter, self._partition_filter) if each]
        return {"columns": self._projection, "filters": filters, "limit": self._limit}
