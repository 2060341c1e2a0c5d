"""The exceptions of a catalog."""

import contextlib
from collections.abc import Iterator

from rowsmith.common.identifier import Identifier
from rowsmith.errors import AlreadyExistsError, NotFoundError, PermissionDeniedError, RowsmithError


class CatalogException(RowsmithError):
    """The base of the exceptions that name a database, table, tag or branch."""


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


class _AboutTag(CatalogException):
    _FACT: str

    def __init__(self, tag: str) -> None:
        super().__init__(f"Tag {tag} {self._FACT}")
        self.tag = tag


class _AboutBranch(CatalogException):
    _FACT: str

    def __init__(self, branch: str) -> None:
        super().__init__(f"Branch {branch} {self._FACT}")
        self.branch = branch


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


class TagNotExistException(_AboutTag, NotFoundError):
    _FACT = "does not exist"


class TagAlreadyExistException(_AboutTag, AlreadyExistsError):
    _FACT = "already exists"


class BranchNotExistException(_AboutBranch, NotFoundError):
    _FACT = "does not exist"


class BranchAlreadyExistException(_AboutBranch, AlreadyExistsError):
    _FACT = "already exists"


@contextlib.contextmanager
def _renaming(caught: type[Exception], renamed: Exception, ignored: bool = False) -> Iterator[None]:
    """Raises `renamed` in place of an error of the type `caught`, unless that is `ignored`."""
    try:
        yield
    except caught as error:
        if not ignored:
            raise renamed from error
