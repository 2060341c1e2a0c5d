"""Write and change rows in Apache Paimon tables without a JVM.

`open` and `write` lead to one-call operations that commit and retry. PyPaimon's write API is here
too, under the same module paths: start at `CatalogFactory`.
"""

from typing import TYPE_CHECKING

from rowsmith._native import VERSION as __version__
from rowsmith._results import Result, Snapshot
from rowsmith._scan import Scan
from rowsmith._table import Table, open
from rowsmith.catalog.catalog_factory import CatalogFactory
from rowsmith.errors import (
    AlreadyExistsError,
    CancelledError,
    ConflictError,
    CorruptTableError,
    ForkSafetyError,
    InvalidInputError,
    NotFoundError,
    OutcomeUnknownError,
    PermissionDeniedError,
    RowsmithError,
    StateError,
    TransportError,
    UnsupportedError,
)
from rowsmith.schema.schema import Schema
from rowsmith.schema.schema_change import SchemaChange

if TYPE_CHECKING:
    from rowsmith._table import write
else:
    from rowsmith import write

__all__ = [
    "AlreadyExistsError",
    "CancelledError",
    "CatalogFactory",
    "ConflictError",
    "CorruptTableError",
    "ForkSafetyError",
    "InvalidInputError",
    "NotFoundError",
    "OutcomeUnknownError",
    "PermissionDeniedError",
    "Result",
    "RowsmithError",
    "Scan",
    "Schema",
    "SchemaChange",
    "Snapshot",
    "StateError",
    "Table",
    "TransportError",
    "UnsupportedError",
    "__version__",
    "open",
    "write",
]
