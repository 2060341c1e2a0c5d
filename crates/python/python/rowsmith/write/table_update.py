"""Stages changes to existing rows."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from rowsmith.common.predicate_builder import PredicateBuilder
from rowsmith.errors import InvalidInputError
from rowsmith.write.commit_message import CommitMessage
from rowsmith.write.table_commit import _identifier
from rowsmith.write.table_delete import TableDeleteByRowId
from rowsmith.write.table_update_by_row_id import TableUpdateByRowId

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable

_Self = TypeVar("_Self", bound="TableUpdate")
_BATCH_IDENTIFIER = 2**63 - 1


class TableUpdate:
    """Each call plans against the latest snapshot, and returns messages to commit."""

    def __init__(self, table: FileStoreTable, commit_user: str) -> None:
        self.table = table
        self.commit_user = commit_user
        self.update_cols: list[str] | None = None

    def with_update_type(self: _Self, update_cols: Sequence[str]) -> _Self:
        """Sets just these columns, whatever others the input has."""
        if unknown := [name for name in update_cols if name not in self.table.field_names]:
            raise InvalidInputError(f"there is no column `{unknown[0]}`")
        self.update_cols = list(update_cols)
        return self

    def new_predicate_builder(self) -> PredicateBuilder:
        return self.table.new_read_builder().new_predicate_builder()


class BatchTableUpdate(TableUpdate):
    def new_update_by_row_id(self) -> TableUpdateByRowId:
        return TableUpdateByRowId(self.table, self.commit_user, _BATCH_IDENTIFIER)

    def update_by_arrow_with_row_id(self, table: Any) -> list[CommitMessage]:
        return self.new_update_by_row_id()._stage(table, self.update_cols)

    def update_by_arrow_batches_with_row_id(self, tables: Iterable[Any]) -> list[CommitMessage]:
        """Stages `tables`, which have the same columns, as one update."""
        rest = iter(tables)
        first = list(itertools.islice(rest, 1))
        return self.update_by_arrow_with_row_id(itertools.chain(first, rest)) if first else []

    def delete_by_row_id(self, row_ids: Iterable[int]) -> list[CommitMessage]:
        return TableDeleteByRowId(self.table).delete(row_ids)


class StreamTableUpdate(TableUpdate):
    def new_update_by_row_id(self, commit_identifier: int) -> TableUpdateByRowId:
        return TableUpdateByRowId(self.table, self.commit_user, commit_identifier)

    def update_by_arrow_with_row_id(
        self, table: Any, commit_identifier: int
    ) -> list[CommitMessage]:
        return self.new_update_by_row_id(commit_identifier)._stage(table, self.update_cols)

    def delete_by_row_id(
        self, row_ids: Iterable[int], commit_identifier: int
    ) -> list[CommitMessage]:
        _identifier(commit_identifier)
        return TableDeleteByRowId(self.table).delete(row_ids)
