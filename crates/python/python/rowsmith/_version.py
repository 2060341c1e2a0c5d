"""How a caller names a state of a table."""

from __future__ import annotations

import datetime
import numbers
from typing import Any, TypeAlias

from rowsmith.errors import InvalidInputError

Version: TypeAlias = int | str | datetime.datetime
"""A snapshot id, a tag or a moment."""

Moment: TypeAlias = datetime.datetime | str
"""A text is in ISO 8601. Without a zone or an offset, it is local time."""


def described(version: Version | None) -> Any:
    """`version` for Rust. None is the latest."""
    if version is None:
        return "Latest"
    if isinstance(version, str):
        return {"Tag": version}
    if isinstance(version, datetime.datetime):
        return {"AsOf": spelled(version)}
    if isinstance(version, numbers.Integral) and not isinstance(version, bool):
        return {"Snapshot": int(version)}
    raise InvalidInputError(f"a version is a snapshot id, a tag or a datetime, not {version!r}")


def chosen(snapshot: int | None, tag: str | None, as_of: Moment | None) -> Any:
    """The one of three arguments that is given, for Rust."""
    check_one(snapshot, tag, as_of)
    if as_of is not None:
        return {"AsOf": spelled(as_of)}
    return described(tag if snapshot is None else snapshot)


def check_one(snapshot: int | None, tag: str | None, as_of: Moment | None) -> None:
    if snapshot is not None and tag is not None:
        raise InvalidInputError("give a snapshot or a tag, not both")
    if as_of is not None and (snapshot is not None or tag is not None):
        raise InvalidInputError("give `as_of` without a snapshot or a tag")


def spelled(moment: Moment) -> str:
    if isinstance(moment, datetime.datetime):
        return moment.isoformat()
    if isinstance(moment, str):
        return moment
    raise InvalidInputError(f"a moment is a datetime or its ISO 8601 text, not {moment!r}")
