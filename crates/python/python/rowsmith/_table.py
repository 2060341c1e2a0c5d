"""One-call operations."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

import pyarrow as pa

from rowsmith import _convert, _native
from rowsmith._handle import Handle
from rowsmith._progress import Progress, reporting
from rowsmith._results import Result, Snapshot
from rowsmith._scan import Scan
from rowsmith.errors import InvalidInputError
from rowsmith.schema.schema_change import SchemaChange

Executor: TypeAlias = Literal["auto", "native", "fallback"]
Overwrite: TypeAlias = bool | Mapping[str, Any]


def open(
    path: str | os.PathLike[str],
    *,
    branch: str | None = None,
    options: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
) -> Table:
    """Opens the table in the directory `path`. `options` override the table's, unstored."""
    overrides = {**(options or {}), **_overrides(branch, executor)}
    return Table(Handle.open(os.fspath(path), overrides))


def write(
    path: str | os.PathLike[str],
    data: Any,
    *,
    partition_by: str | Iterable[str] = (),
    options: Mapping[str, Any] | None = None,
    overwrite: Overwrite = False,
    executor: Executor | None = None,
    progress: Progress = False,
) -> Result:
    """Writes `data` to the table in the directory `path`, creating it if it is missing.

    `data` is anything with the Arrow C stream interface, a pandas frame, a dictionary of columns,
    or an iterable of those. A new table stores `options`, and can be changed by row id unless they
    say otherwise. See `Table.append` for `overwrite`.
    """
    session = _native.Session(_overrides(None, executor), None)
    if_new = (_convert.names(partition_by), _convert.options(options))
    with reporting(progress) as on_progress:
        rows, replaced = _convert.source(data), _replaced(overwrite)
        return Result._from_native(
            session.write(os.fspath(path), rows, if_new, replaced, on_progress)
        )


class Table:
    """A Paimon table, from `open`. Each change is one snapshot, applied whole or not at all.

    Calls release the GIL, and Ctrl-C stops them without committing. A table pickles, and works on
    both sides of a fork.
    """

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def __repr__(self) -> str:
        return f"rowsmith.Table({self.location!r})"

    @property
    def location(self) -> str:
        """The table's directory."""
        return self._handle.native.location()

    @property
    def schema(self) -> pa.Schema:
        """The latest columns."""
        return pa.schema(_native.arrow_schema(self._handle.native.schema()["fields"]))

    def append(
        self, data: Any, *, overwrite: Overwrite = False, progress: Progress = False
    ) -> Result:
        """Adds rows. Columns are matched by name and cast exactly; a missing one is null.

        `overwrite=True` replaces the partitions that the rows fall in, or all of a table without
        partitions. A dictionary replaces the partitions with those values, and `{}` all of them.
        """
        with reporting(progress) as on_progress:
            rows = _convert.source(data)
            return Result._from_native(
                self._handle.native.append(rows, _replaced(overwrite), on_progress)
            )

    def update(self, data: Any, *, progress: Progress = False) -> Result:
        """Sets the columns of `data` in the rows that its `_ROW_ID` column names."""
        with reporting(progress) as on_progress:
            return Result._from_native(
                self._handle.native.update(_convert.source(data), on_progress)
            )

    def delete(self, row_ids: Iterable[int]) -> Result:
        """Deletes rows. An unknown id is an error; a deleted one is no change."""
        return Result._from_native(self._handle.native.delete(_convert.row_ids(row_ids)))

    def truncate(self, partitions: Iterable[Mapping[str, Any]] | None = None) -> Result:
        """Removes all rows, or the partitions with these values."""
        listed = None if partitions is None else [_convert.partition(each) for each in partitions]
        return Result._from_native(self._handle.native.truncate(listed))

    def scan(
        self,
        columns: str | Iterable[str] | None = None,
        *,
        where: str | None = None,
        limit: int | None = None,
        snapshot: int | None = None,
        tag: str | None = None,
        wide_timestamps: bool = False,
    ) -> Scan:
        """Reads rows. `columns` may name `_ROW_ID`, and `where` is a SQL condition.

        `wide_timestamps` gives nanosecond timestamps as decimal seconds, which hold every year.
        """
        query = _query(columns, snapshot, tag)
        query.update(sql=where, limit=limit, wide_timestamps=wide_timestamps)
        return Scan(functools.partial(self._handle.native.read, query, None))

    def take(
        self,
        row_ids: Iterable[int],
        columns: str | Iterable[str] | None = None,
        *,
        snapshot: int | None = None,
        tag: str | None = None,
    ) -> pa.Table:
        """The rows with these ids, in this order. An unknown or deleted id is an error."""
        rows = self._handle.native.read(_query(columns, snapshot, tag), _convert.row_ids(row_ids))
        return _convert.table(rows.read_all(None))

    def alter(self, *changes: SchemaChange) -> None:
        """Applies `changes` as one new version of the schema."""
        self._handle.native.alter([step for change in changes for step in change._steps])

    def history(self, limit: int | None = None) -> list[Snapshot]:
        """The snapshots that have not expired, newest first."""
        return [Snapshot._from_native(each) for each in self._handle.native.history(limit)]

    def info(self) -> dict[str, Any]:
        """A summary from the metadata, as `rowsmith info --json` prints it."""
        return dict(self._handle.native.info())

    def verify(self) -> list[dict[str, str]]:
        """All that Java would reject or misread, each with `severity`, `check` and `detail`."""
        return list(self._handle.native.verify()["findings"])


def _overrides(branch: str | None, executor: Executor | None) -> dict[str, str]:
    given = {"branch": branch, "rowsmith.executor": executor}
    return {key: value for key, value in given.items() if value is not None}


def _replaced(overwrite: Overwrite) -> Any:
    if isinstance(overwrite, Mapping):
        return {"Partitions": [_convert.partition(overwrite)]}
    return "Auto" if overwrite else None


def _query(
    columns: str | Iterable[str] | None, snapshot: int | None, tag: str | None
) -> dict[str, Any]:
    if snapshot is not None and tag is not None:
        raise InvalidInputError("give a snapshot or a tag, not both")
    names = None if columns is None else _convert.names(columns)
    return {"columns": names, "snapshot": snapshot, "tag": tag}
