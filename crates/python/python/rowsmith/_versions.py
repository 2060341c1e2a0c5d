"""Reviewing, undoing and publishing changes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from rowsmith import _convert, _native, _version
from rowsmith._handle import Handle
from rowsmith._history import History
from rowsmith._reading import DiffReading
from rowsmith._results import Freed, Purged, Result, Snapshot
from rowsmith._scan import Scan
from rowsmith._upkeep import Age, _spelled
from rowsmith._version import Version
from rowsmith.errors import InvalidInputError


class Versions:
    _handle: Handle

    def history(self, limit: int | None = None) -> list[Snapshot]:
        """The snapshots that have not expired, newest first. The list prints as a grid."""
        revisions = self._versions().log(limit)
        return History(
            Snapshot._from_native({**file, "liveRows": rows}) for file, rows in revisions
        )

    def diff(
        self,
        start: Version,
        end: Version | None = None,
        columns: str | Iterable[str] | None = None,
        where: str | None = None,
        *,
        on: str | Iterable[str] = (),
    ) -> Scan:
        """The net change from `start` to `end`, or to now. A version is a snapshot id or a tag.

        The last column, `_CHANGE`, is `insert`, `delete`, or `update_before` with `update_after`
        in the next row. `where` keeps the rows that match before or after. Rows are matched by
        their id or primary key, then compared whole, and then matched by the key `on`.
        """
        request: dict[str, Any] = {
            "start": _version.described(start),
            "end": _version.described(end),
            "columns": None if columns is None else _convert.names(columns),
            "sql": where,
            "on": _convert.names(on),
            "latest_schema": False,
        }
        return Scan(DiffReading(self._handle, request))

    def revert(
        self,
        snapshot: int,
        *,
        on: str | Iterable[str] = (),
        message: str | None = None,
        dry_run: bool = False,
    ) -> Result:
        """Commits the inverse of one snapshot, and keeps all later ones.

        If a later commit has changed one of its cells, that is a `DivergedError`, and nothing is
        applied. `on` is a key for rows that have no id, or have got another.
        """
        if isinstance(snapshot, bool) or not isinstance(snapshot, int):
            raise InvalidInputError(f"a snapshot is a number, not {snapshot!r}")
        versions = self._versions(dry_run, message)
        return Result._from_native(versions.revert(snapshot, _convert.names(on)))

    def branches(self) -> dict[str, Snapshot | None]:
        """The latest snapshot of each branch other than `main`."""
        return {
            branch["name"]: branch["snapshot"] and Snapshot._from_native(branch["snapshot"])
            for branch in self._versions().branches()
        }

    def create_branch(
        self, name: str, version: Version | None = None, *, dry_run: bool = False
    ) -> None:
        """Starts a branch with the rows of a snapshot or a tag, or with those of now. At snapshot 0
        it starts without rows.

        It copies no data. `open(path, branch=name)` reads and changes it.
        """
        self._versions(dry_run).create_branch(name, _version.described(version))

    def delete_branch(self, name: str, *, dry_run: bool = False) -> Freed:
        """Removes a branch, and the files that only it names."""
        return Freed(**self._versions(dry_run).delete_branch(name))

    def rename_branch(self, name: str, new_name: str, *, dry_run: bool = False) -> None:
        """Gives a branch a name that is free. An object store and a REST catalog refuse."""
        self._versions(dry_run).rename_branch(name, new_name)

    def publish(
        self,
        branch: str,
        *,
        on: str | Iterable[str] = (),
        message: str | None = None,
        dry_run: bool = False,
    ) -> Result:
        """Applies a branch's net change to main in one commit, also if main has moved on.

        A cell that both have changed, to different values, is a `DivergedError`, and nothing is
        applied. `on` is a key for rows that have no id, or have got another.
        """
        versions = self._versions(dry_run, message)
        return Result._from_native(versions.publish(branch, _convert.names(on)))

    def purge(self, *, older_than: Age = "1 d", dry_run: bool = False) -> Purged:
        """Erases every value that no row has any more, and with them all earlier snapshots.

        If a tag, a branch or a consumer would keep one, it removes nothing and names them. Files
        that nothing names go if they are `older_than` this, as in `clean`.
        """
        purged = self._versions(dry_run).purge(_spelled(older_than))
        return Purged(**{**purged, "out_of_reach": tuple(purged["out_of_reach"])})

    def _versions(self, dry_run: bool = False, message: str | None = None) -> _native.Versions:
        return _native.Versions(self._handle.changing(dry_run, message))
