"""A snapshot that is kept under a name."""

import dataclasses
import datetime

from rowsmith.snapshot.snapshot import Snapshot


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tag(Snapshot):
    tag_create_time: datetime.datetime | None = None
    """A local time. Only a tag with a lifetime has one."""
    tag_time_retained: datetime.timedelta | None = None

    def trim_to_snapshot(self) -> Snapshot:
        return Snapshot(**{f.name: getattr(self, f.name) for f in dataclasses.fields(Snapshot)})
