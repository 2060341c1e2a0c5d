"""What a read covers."""

from __future__ import annotations

import dataclasses


@dataclasses.dataclass(frozen=True)
class Split:
    """A whole snapshot. One read uses all cores, so a plan is not cut up."""

    snapshot_id: int | None
    """None where an option of the table names the snapshot or tag, or it works from a plan."""
    after: int | None = None
    """If given, just the rows that commits after this snapshot added."""
    row_ids: tuple[int, ...] | None = None
    """If given, just the rows that a search has found."""


@dataclasses.dataclass
class Plan:
    _splits: list[Split]
    snapshot_id: int | None = None

    def splits(self) -> list[Split]:
        return self._splits
