"""A snapshot's file groups, captured for other processes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from rowsmith import _convert, _native
from rowsmith.errors import _row_range


class Plan:
    """From `Table.plan`. It pickles, and holds no handle or secret."""

    def __init__(self, native: _native.Plan) -> None:
        self._native = native

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan.from_json, (self.to_json(),)

    @classmethod
    def from_json(cls, json: str) -> Plan:
        """Reads what `to_json` wrote, in this release or an earlier one."""
        return cls(_native.Plan(json))

    def to_json(self) -> str:
        return self._native.to_json()

    @property
    def snapshot(self) -> int | None:
        """The snapshot's id, unless the table had none."""
        return self._native.snapshot()

    @property
    def groups(self) -> list[range]:
        """The row ids of each file group."""
        return [_row_range(group) for group in self._native.groups()]

    def split(self) -> list[Plan]:
        """One plan per group, whose size does not depend on the table's."""
        return [Plan(part) for part in self._native.split()]

    def route(self, row_ids: Iterable[int]) -> pa.Array:
        """For each row id, the index of its group. An id that no group holds is an error."""
        return pa.array(self._native.route(_convert.row_ids(row_ids)))
