"""What a read covers."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

from rowsmith import _split

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable


@dataclasses.dataclass(frozen=True)
class Split:
    """Some files of a snapshot if it comes from a plan. One that you make is a whole snapshot."""

    snapshot_id: int | None
    """None for the state that the table's options or its captured plan name."""
    after: int | None = None
    """If given, just the rows that commits after this snapshot added."""
    row_ids: tuple[int, ...] | None = None
    """If given, just the rows that a search has found."""

    def _query(self, table: FileStoreTable, query: dict[str, Any]) -> dict[str, Any]:
        """`query` on all that this split names."""
        filters = list(query.get("filters", ()))
        if self.row_ids is not None:
            builder = table.new_read_builder().new_predicate_builder()
            filters.append(builder.is_in("_ROW_ID", list(self.row_ids))._expression)
        version = {"snapshot": self.snapshot_id, "latest_schema": self.snapshot_id is not None}
        return {**query, **version, "after": self.after, "filters": filters}

    def _divide(self, table: FileStoreTable, query: dict[str, Any]) -> list[Split]:
        """The parts of this whole snapshot that `query` may have to read."""
        natives = table._handle.native.splits(self._query(table, query), 1)
        return [
            _PlannedSplit(self.snapshot_id, self.after, self.row_ids, files=_split.Split(native))
            for native in natives
        ]


@dataclasses.dataclass(frozen=True)
class _PlannedSplit(Split):
    files: _split.Split = dataclasses.field(kw_only=True)

    @property
    def row_count(self) -> int:
        return self.files.stored_rows

    @property
    def file_size(self) -> int:
        return self.files.stored_bytes


@dataclasses.dataclass
class Plan:
    _splits: list[Split]
    snapshot_id: int | None = None

    def splits(self) -> list[Split]:
        return self._splits
