"""A table's snapshots, for a person to read."""

from __future__ import annotations

import datetime

from rowsmith import _display
from rowsmith._results import Snapshot

_MOST_SHOWN = 20
_COUNTS = ("inserted", "updated", "deleted")


class History(_display.Shown, list[Snapshot]):
    """A list of snapshots, newest first, that prints as a grid."""

    def _summary(self) -> _display.Summary:
        header = ("snapshot", "time (UTC)", *_COUNTS, "live rows", "message")
        rows = [_cells(snapshot) for snapshot in self[:_MOST_SHOWN]]
        note = f"The newest {_MOST_SHOWN}" if len(self) > _MOST_SHOWN else ""
        title = f"History of {_display.counted(len(self), 'snapshot')}"
        return _display.Summary(title, [header], rows, note)


def _cells(snapshot: Snapshot) -> list[str]:
    time = datetime.datetime.fromtimestamp(snapshot.time_millis // 1000, datetime.timezone.utc)
    changes = snapshot.changes or {}
    counts = [*(changes.get(name) for name in _COUNTS), snapshot.live_rows]
    return [
        str(snapshot.id),
        f"{time:%Y-%m-%d %H:%M:%S}",
        *("" if count is None else f"{count:,}" for count in counts),
        snapshot.message or "",
    ]
