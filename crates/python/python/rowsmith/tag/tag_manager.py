"""Makes, finds and removes a table's tags."""

from __future__ import annotations

import dataclasses
import datetime
import re
import uuid
from typing import TYPE_CHECKING, Any

from rowsmith import _native
from rowsmith._results import Snapshot
from rowsmith._table import Table
from rowsmith.catalog.catalog_exception import (
    TagAlreadyExistException,
    TagNotExistException,
    _renaming,
)
from rowsmith.errors import AlreadyExistsError, InvalidInputError
from rowsmith.tag.tag import Tag

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable

_SECONDS_PER = {"H": 3600, "M": 60, "S": 1}


class TagManager:
    """A `time_retained`, such as `"7 d"`, lets the first expiry after that time remove the tag."""

    def __init__(self, table: FileStoreTable) -> None:
        self._handle = table._handle

    def list_tags(self) -> list[str]:
        return list(Table(self._handle).tags())

    def tag_exists(self, tag_name: str) -> bool:
        return tag_name in self.list_tags()

    def get(self, tag_name: str) -> Tag | None:
        listed = _native.Upkeep(self._handle.native).tags()
        file = next((each["snapshot"] for each in listed if each["name"] == tag_name), None)
        row = self._row(tag_name)
        if file is None or row is None:
            return None
        return dataclasses.replace(
            Tag._from_native(file),
            tag_create_time=row["create_time"],
            tag_time_retained=_duration(row["time_retained"]),
        )

    def get_or_throw(self, tag_name: str) -> Tag:
        tag = self.get(tag_name)
        if tag is None:
            raise TagNotExistException(tag_name)
        return tag

    def create_tag(
        self,
        snapshot: Snapshot,
        tag_name: str,
        ignore_if_exists: bool = False,
        time_retained: str | None = None,
    ) -> None:
        self._create(snapshot.id, tag_name, ignore_if_exists, time_retained)

    def replace_tag(
        self, snapshot: Snapshot, tag_name: str, time_retained: str | None = None
    ) -> None:
        """The name is free for a moment, while the new snapshot is kept under another."""
        self._replace(snapshot.id, tag_name, time_retained)

    def rename_tag(self, old_name: str, new_name: str) -> None:
        if not old_name.strip():
            raise InvalidInputError("a tag's name cannot be blank")
        if not self.tag_exists(old_name):
            raise TagNotExistException(old_name)
        with _renaming(AlreadyExistsError, TagAlreadyExistException(new_name)):
            Table(self._handle).rename_tag(old_name, new_name)

    def delete_tag(self, tag_name: str) -> bool:
        """Says whether there was such a tag."""
        exists = self.tag_exists(tag_name)
        if exists:
            Table(self._handle).delete_tag(tag_name)
        return exists

    def _create(
        self, snapshot_id: int | None, name: str, ignore_if_exists: bool, lifetime: str | None
    ) -> None:
        handle = self._handle
        if lifetime is not None:
            handle = handle.with_options({"tag.default-time-retained": lifetime})
        with _renaming(AlreadyExistsError, TagAlreadyExistException(name), ignore_if_exists):
            Table(handle).create_tag(name, snapshot_id)

    def _replace(self, snapshot_id: int | None, name: str, lifetime: str | None) -> None:
        if not self.tag_exists(name):
            raise TagNotExistException(name)
        table = Table(self._handle)
        table.delete_tag(name, dry_run=True)
        # Deleting the old tag first would free files that the new one shares with it.
        interim = f"{name}-{uuid.uuid4()}"
        self._create(snapshot_id, interim, False, lifetime)
        table.delete_tag(name)
        table.rename_tag(interim, name)

    def _row(self, name: str) -> dict[str, Any] | None:
        rows = Table(self._handle).system_table("tags").to_pylist()
        return next((row for row in rows if row["tag_name"] == name), None)


def _duration(iso: str | None) -> datetime.timedelta | None:
    if iso is None:
        return None
    parts = re.findall(r"([\d.]+)([HMS])", iso)
    return datetime.timedelta(seconds=sum(float(n) * _SECONDS_PER[unit] for n, unit in parts))
