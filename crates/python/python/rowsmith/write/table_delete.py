"""Stages deletes by row id."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rowsmith import _convert
from rowsmith.write.commit_message import CommitMessage, _wrap

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable


class TableDeleteByRowId:
    """Its snapshot and executor are fixed on construction. Its messages combine in one commit."""

    def __init__(self, table: FileStoreTable) -> None:
        self.table = table
        self._deleter = table._handle.native.deleter()

    @property
    def executor(self) -> str:
        """`native` or `fallback`."""
        return str(self._deleter.executor()["name"])

    def delete(self, row_ids: Iterable[int]) -> list[CommitMessage]:
        return _wrap(self.table, self._deleter.delete(_convert.row_ids(row_ids)))
