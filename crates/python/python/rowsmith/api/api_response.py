"""What a catalog's calls return."""

from __future__ import annotations

import dataclasses
from typing import Generic, TypeVar

from rowsmith.snapshot.snapshot import Snapshot

_Element = TypeVar("_Element")


@dataclasses.dataclass
class PagedList(Generic[_Element]):
    elements: list[_Element]
    next_page_token: str | None = None
    """None on the last page."""


@dataclasses.dataclass(kw_only=True)
class Partition:
    spec: dict[str, str]
    """Its values as text, which `drop_partitions` takes."""
    record_count: int
    file_size_in_bytes: int
    file_count: int
    last_file_creation_time: int
    total_buckets: int
    """How many of its buckets have files."""
    done: bool = False


@dataclasses.dataclass(kw_only=True)
class GetTagResponse:
    tag_name: str
    snapshot: Snapshot
    tag_create_time: int | None
    """In milliseconds since 1970."""
    tag_time_retained: str | None
    """In ISO 8601, such as `PT24H`."""
