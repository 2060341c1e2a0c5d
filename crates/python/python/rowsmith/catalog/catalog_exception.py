"""The exceptions of a catalog."""

from rowsmith.common.identifier import Identifier
from rowsmith.errors import AlreadyExistsError, NotFoundError, PermissionDeniedError, RowsmithError


class CatalogException(RowsmithError):
    """The base of the exceptions that name a database or table."""


class _AboutDatabase(CatalogException):
    _FACT: str

    def __init__(self, database: str) -> None:
        super().__init__(f"Database {database} {self._FACT}")
        self.database = database


class _AboutTable(CatalogException):
    _FACT: str
    identifier: Identifier | None = None
    """The table, if a catalog was asked for it by name."""

    def __init__(self, identifier: Identifier) -> None:
        super().__init__(f"Table {identifier.get_full_name()} {self._FACT}")
        self.identifier = identifier


class DatabaseNotExistException(_AboutDatabase, NotFoundError):
    _FACT = "does not exist"


class DatabaseAlreadyExistException(_AboutDatabase, AlreadyExistsError):
    _FACT = "already exists"


class TableNotExistException(_AboutTable, NotFoundError):
    _FACT = "does not exist"


class TableAlreadyExistException(_AboutTable, AlreadyExistsError):
    _FACT = "already exists"


class TableNoPermissionException(_AboutTable, PermissionDeniedError):
    _FACT = "may not be accessed"
