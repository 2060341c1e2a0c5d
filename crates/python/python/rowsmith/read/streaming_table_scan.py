"""Follows a table's snapshots."""

from __future__ import annotations

import asyncio
import dataclasses
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING, Any

from rowsmith.read.plan import Plan, Split

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable


@dataclasses.dataclass(frozen=True)
class _Step:
    plan: Plan
    latest: int
    """The last snapshot that the plan covers, or 0."""
    is_new: bool
    """Whether there were commits since the last plan."""


class AsyncStreamingTableScan:
    """Plans the whole table first, and then the rows that later commits add or, on a primary-key
    table, their changelog.

    A consumer's position is saved when the next plan is asked for, so no row is missed after a
    crash, and those of the last plan may come again.
    """

    def __init__(self, table: FileStoreTable, poll_ms: int, consumer_id: str | None) -> None:
        self.table = table
        self.poll_interval = poll_ms / 1000
        self.next_snapshot_id: int | None = None
        """The first snapshot that no plan has covered. Set it to go on from a saved position."""
        self._consumer_id = consumer_id
        self._query: dict[str, Any] = {}
        self._bucket_filter: Callable[[int], bool] | None = None
        self._unsaved: int | None = None

    def plan(self) -> Plan:
        """What has come since the last plan. It has no splits if that is nothing."""
        return self._handed_out(self._next_step())

    def _next_step(self) -> _Step:
        """Saves the position after the last plan, and makes the next one without moving on."""
        native = self.table._handle.native
        if self._consumer_id is not None and self._unsaved is not None:
            native.save_position(self._consumer_id, self._unsaved)
            self._unsaved = None
        read = None if self.next_snapshot_id is None else self.next_snapshot_id - 1
        if read is None and self._consumer_id is not None:
            read = native.position(self._consumer_id)
        latest = next((snapshot["id"] for snapshot in native.history(1)), 0)
        splits = []
        is_new = latest != (read or 0)
        if is_new:
            splits = Split(latest, after=read)._divide(self.table, self._query)
            if self._bucket_filter is not None:
                splits = [split for split in splits if self._bucket_filter(split.bucket)]
        return _Step(Plan(list(splits), latest or None), latest, is_new)

    def _handed_out(self, step: _Step) -> Plan:
        if step.is_new:
            self._unsaved = step.latest
        self.next_snapshot_id = step.latest + 1
        return step.plan

    async def stream(self) -> AsyncIterator[Plan]:
        while True:
            # The thread runs on when this is cancelled, so it must not move the position.
            step = await asyncio.to_thread(self._next_step)
            if (plan := self._handed_out(step)).splits():
                yield plan
            else:
                await asyncio.sleep(self.poll_interval)

    def stream_sync(self) -> Iterator[Plan]:
        while True:
            if (plan := self.plan()).splits():
                yield plan
            else:
                time.sleep(self.poll_interval)
