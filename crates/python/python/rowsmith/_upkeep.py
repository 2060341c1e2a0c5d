"""A table's maintenance."""

from __future__ import annotations

import datetime
from typing import TypeAlias

from rowsmith import _native
from rowsmith._handle import Handle
from rowsmith._results import Freed, JobInfo, Result, Snapshot
from rowsmith.errors import InvalidInputError

Age: TypeAlias = datetime.timedelta | str
"""Such as `"30 min"` or `"7 d"`."""


class Upkeep:
    _handle: Handle

    def expire(
        self,
        *,
        older_than: Age | None = None,
        keep_at_least: int | None = None,
        keep_at_most: int | None = None,
        dry_run: bool = False,
    ) -> Freed:
        """Removes old snapshots, and the files that no other snapshot, tag or branch names.

        What is not given, the table's options say: by default, those that were replaced over an
        hour ago go, apart from the newest ten. Where the options ask for it, this also makes the
        automatic tags that are due, and removes expired partitions, tags, consumers and changelogs.
        """
        age = None if older_than is None else _spelled(older_than)
        return Freed._from_native(self._upkeep(dry_run).expire(keep_at_least, keep_at_most, age))

    def clean(self, *, older_than: Age = "1 d", dry_run: bool = False) -> Freed:
        """Removes the files that nothing names. A staged file has no protection but its age, so
        `older_than` must be longer than any write takes to commit."""
        return Freed._from_native(self._upkeep(dry_run).clean(_spelled(older_than)))

    def tags(self) -> dict[str, Snapshot]:
        """Each tag's snapshot."""
        listed = self._upkeep(False).tags()
        return {tag["name"]: Snapshot._from_native(tag["snapshot"]) for tag in listed}

    def create_tag(
        self, name: str, snapshot: int | None = None, *, dry_run: bool = False
    ) -> Snapshot:
        """Keeps the rows of `snapshot`, or of the latest, through expiry."""
        return Snapshot._from_native(self._upkeep(dry_run).create_tag(name, snapshot)["snapshot"])

    def delete_tag(self, name: str, *, dry_run: bool = False) -> Freed:
        """Removes a tag, and the files that only it names."""
        return Freed._from_native(self._upkeep(dry_run).delete_tag(name))

    def rename_tag(self, name: str, new_name: str, *, dry_run: bool = False) -> None:
        """Gives a tag a name that is free. Its snapshot and its lifetime stay."""
        self._upkeep(dry_run).rename_tag(name, new_name)

    def consumers(self) -> dict[str, int]:
        """The last snapshot that each consumer has read."""
        return {each["name"]: each["position"] for each in self._upkeep(False).consumers()}

    def delete_consumer(self, consumer: str, *, dry_run: bool = False) -> None:
        """Forgets a consumer's position, so that it holds back no expiry."""
        self._upkeep(dry_run).delete_consumer(consumer)

    def jobs(self) -> dict[str, JobInfo]:
        """The jobs of backfills that have committed or saved a row, by name."""
        return {each["name"]: JobInfo._from_native(each) for each in self._upkeep(False).jobs()}

    def delete_job(self, name: str, *, dry_run: bool = False) -> None:
        """Forgets a job's finished rows and saved values, so that its name starts over."""
        self._upkeep(dry_run).delete_job(name)

    def restore(
        self,
        snapshot: int | None = None,
        *,
        tag: str | None = None,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Result:
        """Commits the rows that the table had at a snapshot or tag. Its columns stay."""
        if isinstance(snapshot, str):
            raise InvalidInputError(f"a snapshot is a number; for a tag, say tag={snapshot!r}")
        if snapshot is not None and tag is None:
            return Result._from_native(self._upkeep(dry_run, message).restore(snapshot))
        if tag is not None and snapshot is None:
            return Result._from_native(self._upkeep(dry_run, message).restore_tag(tag))
        raise InvalidInputError("give either a snapshot or a tag")

    def _upkeep(self, dry_run: bool, message: str | None = None) -> _native.Upkeep:
        return _native.Upkeep(self._handle.changing(dry_run, message))


def _spelled(age: Age) -> str:
    if isinstance(age, datetime.timedelta):
        return f"{age // datetime.timedelta(milliseconds=1)} ms"
    return str(age)
