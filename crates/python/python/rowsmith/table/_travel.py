"""The options by which a table is read as it was."""

from __future__ import annotations

import datetime
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rowsmith import _native
from rowsmith._handle import Handle
from rowsmith._table import Table
from rowsmith.errors import InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from rowsmith.snapshot.snapshot import Snapshot
    from rowsmith.snapshot.snapshot_manager import SnapshotManager

SNAPSHOT_ID = "scan.snapshot-id"
TAG_NAME = "scan.tag-name"
INCREMENTAL = "incremental-between-timestamp"
_MOMENTS = ("scan.timestamp-millis", "scan.timestamp", "scan.watermark")


def by_snapshot_id(
    options: Mapping[str, Any], moment: str | None, snapshots: SnapshotManager
) -> dict[str, Any]:
    """`options` for a copy, with the id of the snapshot in place of a time or a watermark.

    A version among them replaces the table's own. `moment` is the option that found that one.
    """
    key = _version_key(options)
    if "branch" in options and (pending := moment_after(options, moment)):
        # The id that one branch has for a time means another time on the next.
        raise InvalidInputError(f"copy the table to its branch first, and then with `{pending}`")
    others = {name: value for name, value in options.items() if name not in _MOMENTS}
    if key is None:
        return {SNAPSHOT_ID: None, **others} if moment in options else others
    if key in _MOMENTS:
        snapshot = _snapshot_at(key, str(options[key]), snapshots)
        if snapshot is None:
            raise NotFoundError(f"there is no snapshot for `{key}` = {options[key]}")
        others[SNAPSHOT_ID] = snapshot.id
        if others.get("scan.mode") == "from-timestamp":
            del others["scan.mode"]
    return {SNAPSHOT_ID: None, TAG_NAME: None, **others}


def moment_after(options: Mapping[str, Any], moment: str | None) -> str | None:
    """The option of a time or a watermark that holds for a copy, if `moment` held before."""
    if key := _version_key(options):
        return key if key in _MOMENTS else None
    is_taken_back = SNAPSHOT_ID in options or moment in options
    return None if is_taken_back else moment


def _version_key(options: Mapping[str, Any]) -> str | None:
    given = [key for key in (*_MOMENTS, SNAPSHOT_ID, TAG_NAME) if options.get(key) is not None]
    if len(given) > 1:
        raise InvalidInputError(f"only one of these options may be set: {', '.join(given)}")
    return given[0] if given else None


def _snapshot_at(key: str, text: str, snapshots: SnapshotManager) -> Snapshot | None:
    try:
        if key == "scan.timestamp":
            number = round(datetime.datetime.fromisoformat(text.strip()).timestamp() * 1000)
        else:
            number = int(text)
    except ValueError as error:
        raise InvalidInputError(f"option `{key}`: {error}") from None
    if key == "scan.watermark":
        return snapshots.later_or_equal_watermark(number)
    return snapshots.earlier_or_equal_time_mills(number)


def commits_between(option: str, snapshots: SnapshotManager) -> tuple[int, int] | None:
    """The last snapshot before an incremental read and its own last one; None if it has none."""
    try:
        start, end = map(int, option.split(","))
    except ValueError:
        raise InvalidInputError(
            f"option `{INCREMENTAL}` is two times in milliseconds, such as `1000,2000`: {option!r}"
        ) from None
    if start >= end:
        raise InvalidInputError(f"option `{INCREMENTAL}` must end after it starts: {option!r}")
    ids = [each.id for each in snapshots.list_snapshots() if start < each.time_millis <= end]
    return (ids[0] - 1, ids[-1]) if ids else None


def schema_file(handle: Handle) -> dict[str, Any]:
    """The schema that a scan through `handle` has. A missing snapshot or tag fails the scan."""
    latest: dict[str, Any] = handle.native.schema()
    pinned = _pinned(handle)
    if pinned is None or pinned["schemaId"] == latest["id"]:
        return latest
    where = f"schema_id = {int(pinned['schemaId'])}"
    (row,) = Table(handle).system_table("schemas", where=where).to_pylist()
    return latest | {
        "id": row["schema_id"],
        "comment": row["comment"],
        "fields": json.loads(row["fields"]),
        "options": json.loads(row["options"]),
        "partitionKeys": json.loads(row["partition_keys"]),
        "primaryKeys": json.loads(row["primary_keys"]),
    }


def _pinned(handle: Handle) -> Any:
    if handle.plan is not None:
        return None
    if handle.options.get(SNAPSHOT_ID, "").strip().isdecimal():
        return handle.native.snapshot(int(handle.options[SNAPSHOT_ID]), None)
    if name := handle.options.get(TAG_NAME):
        tags = _native.Upkeep(handle.native).tags()
        return next((tag["snapshot"] for tag in tags if tag["name"] == name), None)
    return None
