"""Describes a read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rowsmith.common.predicate import Predicate
from rowsmith.common.predicate_builder import PredicateBuilder
from rowsmith.errors import UnsupportedError
from rowsmith.read._projection import Projection
from rowsmith.read.explain import ExplainResult, _explain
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
        """Reads just these columns. A name such as `info.age` gives a column `info_age`."""
        if isinstance(projection, Mapping):
            raise UnsupportedError("a projection is a list of columns, and not expressions")
        self._projection = list(projection) if projection else None
        return self

    def with_limit(self, limit: int | None) -> ReadBuilder:
        self._limit = limit
        return self

    def read_type(self) -> list[DataField]:
        return self._resolved().fields

    def explain(self, verbose: bool = False) -> ExplainResult:
        """What a scan would read, from the metadata. `verbose` lists each split."""
        return _explain(self, verbose)

    def new_predicate_builder(self) -> PredicateBuilder:
        return PredicateBuilder([*self.table.fields, _ROW_ID])

    def new_scan(self) -> TableScan:
        scan = TableScan(self.table)
        scan._query = self._query()
        return scan

    def new_read(self) -> TableRead:
        read = TableRead(self.table, self._query())
        read._projection = self._nested()
        return read

    def _resolved(self) -> Projection:
        columns = [*self.table.fields, _ROW_ID]
        return Projection(self._projection or self.table.field_names, columns)

    def _nested(self) -> Projection | None:
        """The projection, if it reaches into a column."""
        others = set(self._projection or ()).difference(self.table.field_names)
        return self._resolved() if any("." in name for name in others) else None

    def _query(self) -> dict[str, Any]:
        filters = [each._expression for each in (self._filter, self._partition_filter) if each]
        nested = self._nested()
        columns = self._projection if nested is None else nested.columns
        return {"columns": columns, "filters": filters, "limit": self._limit}
