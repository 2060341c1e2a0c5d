"""Writes, changes, reads and index builds on a Ray cluster. It needs `rowsmith[ray]`.

A table is `db.t` in the catalog that `catalog_options` name, or a directory or URL. The driver
plans once and commits; workers stage from their share of the plan.

If a task fails, nothing is committed, and the error's `messages` are those of the tasks that
finished. Their files stay, for a committer's `commit` or `abort`.
"""

from rowsmith._merge import WhenMatched, WhenNotMatched, lit, source_col, target_col
from rowsmith.ray._backfill import backfill
from rowsmith.ray._blobs import map_with_blobs
from rowsmith.ray._by_row_id import delete_by_row_id, update_by_row_id
from rowsmith.ray._index import build_index
from rowsmith.ray._merge import merge_into, upsert
from rowsmith.ray._read import process_row_id_ranges, read_by_row_id, read_paimon
from rowsmith.ray._workers import TaskFailedError
from rowsmith.ray._write import PaimonWriteResult, write_paimon
from rowsmith.utils.range import Range

__all__ = [
    "PaimonWriteResult",
    "Range",
    "TaskFailedError",
    "WhenMatched",
    "WhenNotMatched",
    "backfill",
    "build_index",
    "delete_by_row_id",
    "lit",
    "map_with_blobs",
    "merge_into",
    "process_row_id_ranges",
    "read_by_row_id",
    "read_paimon",
    "source_col",
    "target_col",
    "update_by_row_id",
    "upsert",
    "write_paimon",
]
