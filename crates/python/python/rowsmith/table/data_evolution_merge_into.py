"""MERGE, under PyPaimon's names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rowsmith import _merge
from rowsmith._merge import WhenMatched, WhenNotMatched, lit, source_col, target_col
from rowsmith.write.commit_message import CommitMessage, _wrap

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable

__all__ = ["WhenMatched", "WhenNotMatched", "lit", "merge_into", "source_col", "target_col"]


def merge_into(
    target_table: FileStoreTable,
    source: Any,
    *,
    on: _merge.On,
    when_matched: Sequence[WhenMatched] = (),
    when_not_matched: Sequence[WhenNotMatched] = (),
    commit_user: str,
    commit_identifier: int = 2**63 - 1,
) -> list[CommitMessage]:
    """Stages a merge. The committer gives the user and the identifier."""
    handle = target_table._handle
    clauses = _merge.Clauses(when_matched, when_not_matched)
    types = handle.types()
    merge = _merge.describe(on, clauses, types)
    rows = _merge.rows_of(source, handle, merge, clauses, types)
    return _wrap(target_table, handle.native.change(False, None).merge(rows, merge))
