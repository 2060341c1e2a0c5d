"""The positions that readers keep in a table."""

from __future__ import annotations

import contextlib
import datetime
import re
from typing import TYPE_CHECKING

from rowsmith._table import Table
from rowsmith._upkeep import _spelled
from rowsmith.consumer.consumer import Consumer
from rowsmith.errors import NotFoundError

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable

_ALL_SNAPSHOTS = 2**31 - 1


class ConsumerManager:
    def __init__(self, table: FileStoreTable) -> None:
        self._paimon_table = table
        self._table = Table(table._handle)

    def with_branch(self, branch: str) -> ConsumerManager:
        return ConsumerManager(self._paimon_table._on_branch(branch))

    def consumer(self, consumer_id: str) -> Consumer | None:
        position = self._table.position(consumer_id)
        return None if position is None else Consumer(position + 1)

    def consumers(self) -> dict[str, int]:
        """The next snapshot of each."""
        return {name: position + 1 for name, position in self._table.consumers().items()}

    def list_all_ids(self) -> list[str]:
        return list(self.consumers())

    def min_next_snapshot(self) -> int | None:
        return min(self.consumers().values(), default=None)

    def reset_consumer(self, consumer_id: str, consumer: Consumer) -> None:
        self._table.save_position(consumer_id, consumer.next_snapshot - 1)

    def delete_consumer(self, consumer_id: str) -> None:
        with contextlib.suppress(NotFoundError):
            self._table.delete_consumer(consumer_id)

    def clear_consumers(self, including_pattern: str, excluding_pattern: str | None = None) -> None:
        """Deletes those whose names start with a match of the first pattern, and not the second."""
        for name in self.list_all_ids():
            is_spared = excluding_pattern and re.match(excluding_pattern, name)
            if re.match(including_pattern, name) and not is_spared:
                self.delete_consumer(name)

    def expire(self, expire_datetime: datetime.datetime) -> None:
        """Deletes those that have not saved a position since then."""
        for name in self._idle_since(expire_datetime):
            self.delete_consumer(name)

    def _idle_since(self, moment: datetime.datetime) -> list[str]:
        age = datetime.datetime.now(datetime.timezone.utc) - moment.astimezone()
        if age < datetime.timedelta(milliseconds=1):
            return self.list_all_ids()
        table = Table(self._table._handle.with_options({"consumer.expiration-time": _spelled(age)}))
        due = table.expire(keep_at_least=_ALL_SNAPSHOTS, keep_at_most=_ALL_SNAPSHOTS, dry_run=True)
        return list(due.consumers)
