"""Plans a read of one snapshot as splits."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from rowsmith.errors import InvalidInputError, UnsupportedError
from rowsmith.read import _parts
from rowsmith.read.plan import Plan, Split, _PlannedSplit
from rowsmith.table import _travel
from rowsmith.utils.range import Range

if TYPE_CHECKING:
    from rowsmith.table._search import SearchResult
    from rowsmith.table.file_store_table import FileStoreTable


class TableScan:
    """Comes from `ReadBuilder.new_scan`."""

    def __init__(self, table: FileStoreTable) -> None:
        self.table = table
        self._query: dict[str, Any] = {}
        self._row_ids: tuple[int, ...] | None = None
        self._ranges: tuple[Range, ...] | None = None
        self._part: _parts.Shard | range | None = None

    def with_global_index_result(self, result: SearchResult) -> TableScan:
        """Keeps just the rows that a search has found."""
        self._row_ids = tuple(result.results())
        return self

    def with_row_ranges(self, row_ranges: Iterable[Range]) -> TableScan:
        """Keeps just the rows with these ids."""
        if not self.table.options.data_evolution_enabled():
            raise InvalidInputError("ranges of row ids need a table with `data-evolution.enabled`")
        self._ranges = _parts.joined(row_ranges)
        return self

    def with_shard(self, idx_of_this_subtask: int, number_of_para_subtasks: int) -> TableScan:
        """Keeps one of so many parts, which together give each row of a snapshot once. A part is
        a run of rows or, with a primary key, whole buckets."""
        if not 0 <= idx_of_this_subtask < number_of_para_subtasks:
            raise InvalidInputError(
                f"there is no shard {idx_of_this_subtask} among {number_of_para_subtasks}"
            )
        return self._with_part(_parts.Shard(idx_of_this_subtask, number_of_para_subtasks))

    def with_slice(self, start_pos: int, end_pos: int) -> TableScan:
        """Keeps the rows from one place in the planned files up to, but not with, another."""
        if not 0 <= start_pos < end_pos:
            raise InvalidInputError(f"there are no places from {start_pos} up to {end_pos}")
        if self.table.primary_keys:
            raise UnsupportedError("a table with a primary key has no slices; use `with_shard`")
        return self._with_part(range(start_pos, end_pos))

    def plan(self) -> Plan:
        whole = self._whole()
        splits = self._divided(whole)
        snapshot_id = None if whole is None else whole.snapshot_id
        if snapshot_id is None and splits:
            snapshot_id = splits[0]._files.snapshot
        return Plan(list(splits), snapshot_id)

    def _planned(self) -> list[_PlannedSplit]:
        return self._divided(self._whole())

    def _with_part(self, part: _parts.Shard | range) -> TableScan:
        if self._part is not None and type(self._part) is not type(part):
            raise InvalidInputError("a scan takes either a shard or a slice")
        self._part = part
        return self

    def _whole(self) -> Split | None:
        """The state to read, unless there is none."""
        options = self.table.table_schema.options
        handle = self.table._handle
        is_pinned = {_travel.SNAPSHOT_ID, _travel.TAG_NAME} & options.keys() or handle.plan
        if times := options.get(_travel.INCREMENTAL):
            if is_pinned:
                raise InvalidInputError(f"`{_travel.INCREMENTAL}` takes no snapshot, tag or plan")
            commits = _travel.commits_between(times, self.table.snapshot_manager())
            return commits and Split(commits[1], commits[0], self._row_ids)
        if is_pinned:
            return Split(None, row_ids=self._row_ids)
        if history := handle.native.history(1):
            return Split(history[0]["id"], row_ids=self._row_ids)
        return Split(None, row_ids=self._row_ids) if handle.reads_other_branch() else None

    def _divided(self, whole: Split | None) -> list[_PlannedSplit]:
        if whole is None:
            return []
        splits = whole._divide(self.table, self._query | {"merge_added": True}, self._ranges)
        part = self._part
        if isinstance(part, _parts.Shard):
            if self.table.primary_keys:
                return [split for split in splits if split.bucket % part.count == part.index]
            part = part.places(sum(split.row_count for split in splits))
        if part is None:
            return splits
        # Two branches count their row ids apart.
        has_row_ids = self.table.options.data_evolution_enabled()
        has_row_ids &= not self.table._handle.reads_other_branch()
        return list(_parts.sliced(splits, part, has_row_ids))
