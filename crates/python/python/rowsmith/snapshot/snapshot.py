"""One committed state of a table."""

import dataclasses

from rowsmith import _results

BATCH_COMMIT_IDENTIFIER = 2**63 - 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class Snapshot(_results.Snapshot):
    """A `rowsmith.Snapshot` with the names of its metadata files."""

    version: int
    base_manifest_list: str
    delta_manifest_list: str
    changelog_manifest_list: str | None = None
    changelog_record_count: int | None = None
    index_manifest: str | None = None
    statistics: str | None = None
    writer_version: str | None = None
