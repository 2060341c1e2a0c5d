"""The public names of the package."""

from typing import TYPE_CHECKING

from rowsmith._batches import Batches
from rowsmith._files import Files, read_files
from rowsmith._merge import (
    WhenMatched,
    WhenNotMatched,
    WhenNotMatchedBySource,
    lit,
    source_col,
    target_col,
)
from rowsmith._native import VERSION as __version__
from rowsmith._plan import Plan
from rowsmith._progress import Headway
from rowsmith._results import Compacted, Freed, Indexed, JobInfo, Purged, Result, Snapshot
from rowsmith._scan import Scan
from rowsmith._split import Split
from rowsmith._table import Table, open
from rowsmith._values import sql
from rowsmith.catalog.catalog_factory import CatalogFactory
from rowsmith.errors import (
    AlreadyExistsError,
    BaselineExpiredError,
    CancelledError,
    ConflictError,
    CorruptTableError,
    DivergedError,
    ForkSafetyError,
    InvalidInputError,
    LayoutConflictError,
    LogicalConflictError,
    NotFoundError,
    OutcomeUnknownError,
    PermissionDeniedError,
    RowsmithError,
    SchemaChangedError,
    StateError,
    TransportError,
    UnsupportedError,
)
from rowsmith.schema.schema import Schema
from rowsmith.schema.schema_change import SchemaChange
from rowsmith.table.row.blob import BlobDescriptor
from rowsmith.tag.tag import Tag
from rowsmith.tag.tag_manager import TagManager

if TYPE_CHECKING:
    from rowsmith._table import write
else:
    from rowsmith import write

__all__ = [
    "AlreadyExistsError",
    "BaselineExpiredError",
    "Batches",
    "BlobDescriptor",
    "CancelledError",
    "CatalogFactory",
    "Compacted",
    "ConflictError",
    "CorruptTableError",
    "DivergedError",
    "Files",
    "ForkSafetyError",
    "Freed",
    "Headway",
    "Indexed",
    "InvalidInputError",
    "JobInfo",
    "LayoutConflictError",
    "LogicalConflictError",
    "NotFoundError",
    "OutcomeUnknownError",
    "PermissionDeniedError",
    "Plan",
    "Purged",
    "Result",
    "RowsmithError",
    "Scan",
    "Schema",
    "SchemaChange",
    "SchemaChangedError",
    "Snapshot",
    "Split",
    "StateError",
    "Table",
    "Tag",
    "TagManager",
    "TransportError",
    "UnsupportedError",
    "WhenMatched",
    "WhenNotMatched",
    "WhenNotMatchedBySource",
    "__version__",
    "lit",
    "open",
    "read_files",
    "source_col",
    "sql",
    "target_col",
    "write",
]
