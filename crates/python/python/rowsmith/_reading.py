"""Reads as plain data, which pickle and can be started any number of times."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from rowsmith import _convert, _native, _version
from rowsmith._handle import Handle
from rowsmith._split import Split

_NO_ROW = {"Literal": {"Bool": False}}


def query_of(
    columns: str | Iterable[str] | None,
    snapshot: int | None,
    tag: str | None,
    as_of: _version.Moment | None = None,
) -> dict[str, Any]:
    _version.check_one(snapshot, tag, as_of)
    moment = None if as_of is None else _version.spelled(as_of)
    names = None if columns is None else _convert.names(columns)
    return {"columns": names, "snapshot": snapshot, "tag": tag, "as_of": moment}


@dataclasses.dataclass
class Reading:
    """A query of a table. Its first start binds it to the snapshot that is the latest then."""

    handle: Handle
    query: dict[str, Any]

    def __call__(self) -> _native.Stream:
        rows = self.handle.native.read(self.query, None)
        self._pin(rows)
        return rows

    def describe(self) -> pa.Schema:
        """Binds it to its snapshot without planning any file, and returns its columns."""
        rows = self.handle.native.read(self.narrowed(condition=_NO_ROW).query, None)
        self._pin(rows)
        return pa.schema(rows.schema())

    def narrowed(
        self, columns: list[str] | None = None, condition: Any = None, limit: int | None = None
    ) -> Reading:
        """The same, with just `columns`, of at most `limit` rows that also meet `condition`."""
        query = dict(self.query)
        if columns is not None:
            query["columns"] = columns
        if condition is not None:
            query["filters"] = [*query.get("filters", []), condition]
        if limit is not None:
            query["limit"] = limit if query.get("limit") is None else min(limit, query["limit"])
        return Reading(self.handle, query)

    def count(self) -> int:
        return self.handle.native.count(self.query)

    def splits(self, at_least: int) -> list[Split]:
        return [Split(split) for split in self.handle.native.splits(self.query, at_least)]

    def _pin(self, rows: _native.Stream) -> None:
        pins: dict[str, Any] = {"columns": pa.schema(rows.schema()).names}
        if self.query.get("as_of") is not None:
            if not self.handle.reads_other_branch():
                pins.update(snapshot=rows.snapshot(), as_of=None)
        elif _reads_latest(self.handle, self.query):
            if found := rows.snapshot():
                pins.update(snapshot=found, latest_schema=True)
            elif not self.handle.reads_other_branch():
                pins.update(filters=[_NO_ROW], limit=0)
        self.query = self.query | pins


@dataclasses.dataclass(frozen=True)
class SplitReading:
    handle: Handle
    splits: list[Split]

    def __call__(self) -> _native.Stream:
        return self.handle.native.read_splits([split._native for split in self.splits], None)


@dataclasses.dataclass
class DiffReading:
    """A comparison. Its first start binds an open end to the snapshot that is the latest then."""

    handle: Handle
    request: dict[str, Any]

    def __call__(self) -> _native.Stream:
        rows = _native.Versions(self.handle.native).diff(self.request)
        if self.request["end"] == _version.described(None):
            end = _version.described(rows.snapshot() or 0)
            self.request = self.request | {"end": end, "latest_schema": True}
        return rows


def _reads_latest(handle: Handle, query: Mapping[str, Any]) -> bool:
    names_version = query.get("snapshot") is not None or query.get("tag") is not None
    return not names_version and handle.plan is None and not handle.version
