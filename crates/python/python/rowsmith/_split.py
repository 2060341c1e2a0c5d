"""A part of a scan, for another thread or process."""

from __future__ import annotations

from typing import Any

from rowsmith import _native


class Split:
    """From `Table.splits`, for `Table.read_splits`. It pickles, and holds no handle or secret."""

    def __init__(self, native: _native.Split) -> None:
        self._native = native

    def __reduce__(self) -> tuple[Any, ...]:
        return Split.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        return f"<rowsmith.Split of snapshot {self.snapshot}, {self.stored_rows:,} stored rows>"

    @classmethod
    def from_json(cls, json: str) -> Split:
        """Reads what `to_json` wrote, in this release or an earlier one."""
        return cls(_native.Split(json))

    def to_json(self) -> str:
        return self._native.to_json()

    @property
    def snapshot(self) -> int | None:
        """The snapshot that it reads."""
        return self._native.snapshot()

    @property
    def stored_rows(self) -> int:
        """How many rows its files hold. Deletes, merging and the filter may leave fewer."""
        return self._native.stored_rows()

    @property
    def stored_bytes(self) -> int:
        """The size of its files."""
        return self._native.stored_bytes()
