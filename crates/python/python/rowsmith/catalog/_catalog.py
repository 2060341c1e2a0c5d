"""What every catalog offers."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from rowsmith import _convert, _native
from rowsmith._handle import Handle
from rowsmith._table import Table
from rowsmith.catalog._table_calls import TableCalls
from rowsmith.catalog.catalog_exception import (
    DatabaseAlreadyExistException,
    DatabaseNotExistException,
    TableAlreadyExistException,
    TableNoPermissionException,
    TableNotExistException,
    _renaming,
)
from rowsmith.catalog.database import Database
from rowsmith.common.identifier import Identifier
from rowsmith.errors import (
    AlreadyExistsError,
    InvalidInputError,
    NotFoundError,
    PermissionDeniedError,
    UnsupportedError,
)
from rowsmith.schema.schema import Schema
from rowsmith.schema.schema_change import SchemaChange
from rowsmith.table.file_store_table import FileStoreTable
from rowsmith.table.system.system_table import _PRIMARY_KEYS, SystemTable


class Catalog(TableCalls):
    """Databases and their tables. Its `rowsmith.*` options apply to each of them."""

    def __init__(self, catalog_options: Mapping[str, Any], catalog_context: object = None) -> None:
        if catalog_context is not None:
            raise UnsupportedError("a catalog context is not supported")
        options = _native.configured_options(None, _convert.options(catalog_options))
        if "warehouse" not in options and "uri" not in options:
            raise InvalidInputError("the option `warehouse` must be set")
        self.warehouse = options.get("warehouse")
        self._options = {k: v for k, v in options.items() if _native.is_catalog_option(k)}
        self._session = _native.Session(self._options)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._options,)

    def list_databases(self) -> list[str]:
        return self._session.databases()

    def get_database(self, name: str) -> Database:
        """It has no options, even if a server keeps some."""
        if name not in self.list_databases():
            raise DatabaseNotExistException(name)
        return Database(name, {})

    def create_database(
        self, name: str, ignore_if_exists: bool, properties: Mapping[str, str] | None = None
    ) -> None:
        if properties and ("location" in properties or "uri" in self._options):
            raise UnsupportedError("a database's properties are not supported")
        if properties:
            logging.getLogger("rowsmith").warning("a warehouse keeps no properties of a database")
        with _renaming(AlreadyExistsError, DatabaseAlreadyExistException(name), ignore_if_exists):
            self._session.create_database(name)

    def drop_database(
        self, name: str, ignore_if_not_exists: bool = False, cascade: bool = False
    ) -> None:
        with _renaming(NotFoundError, DatabaseNotExistException(name), ignore_if_not_exists):
            if not cascade and self._session.tables(name):
                raise InvalidInputError(
                    f"database `{name}` has tables; pass cascade=True to drop them"
                )
            self._session.drop_database(name)

    def list_tables(self, database_name: str) -> list[str]:
        with _renaming(NotFoundError, DatabaseNotExistException(database_name)):
            return self._session.tables(database_name)

    def get_table(self, identifier: str | Identifier) -> Any:
        """A `FileStoreTable`, or for a name such as `db.t$snapshots` a `SystemTable`."""
        name = Identifier.from_string(identifier) if isinstance(identifier, str) else identifier
        system_table = name.get_system_table_name()
        if system_table is None:
            return self._data_table(name)
        base = Identifier(name.database, name.get_table_name(), name.branch)
        if system_table not in _PRIMARY_KEYS or not name.object.endswith(f"${system_table}"):
            raise TableNotExistException(name)
        return SystemTable(self._data_table(base), system_table)

    def _data_table(self, identifier: str | Identifier) -> FileStoreTable:
        name = _identifier(identifier)
        overrides = {**self._options, **({"branch": name.branch} if name.branch else {})}
        with (
            _renaming(NotFoundError, TableNotExistException(name)),
            _renaming(PermissionDeniedError, TableNoPermissionException(name)),
        ):
            return FileStoreTable._of(Handle.open(_plain(name), overrides), name)

    def create_table(
        self, identifier: str | Identifier, schema: Schema, ignore_if_exists: bool
    ) -> None:
        name = _identifier(identifier, on_main=True)
        if name.database not in self.list_databases():
            raise DatabaseNotExistException(name.database)
        columns, options = (
            [field.to_dict() for field in schema.fields],
            _convert.options(schema.options),
        )
        keys = (schema.partition_keys, schema.primary_keys)
        with _renaming(AlreadyExistsError, TableAlreadyExistException(name), ignore_if_exists):
            self._session.create(_plain(name), columns, keys, options, schema.comment)

    def alter_table(
        self,
        identifier: str | Identifier,
        changes: Sequence[SchemaChange],
        ignore_if_not_exists: bool = False,
    ) -> None:
        with _renaming(
            NotFoundError, TableNotExistException(_identifier(identifier)), ignore_if_not_exists
        ):
            Table(self._data_table(identifier)._handle).alter(*changes)

    def drop_table(self, identifier: str | Identifier, ignore_if_not_exists: bool = False) -> None:
        name = _identifier(identifier, on_main=True)
        with _renaming(NotFoundError, TableNotExistException(name), ignore_if_not_exists):
            self._session.drop_table(name.database, name.get_table_name())

    def rename_table(
        self, source_identifier: str | Identifier, target_identifier: str | Identifier
    ) -> None:
        source = _identifier(source_identifier, on_main=True)
        target = _identifier(target_identifier, on_main=True)
        if target.database not in self.list_databases():
            raise DatabaseNotExistException(target.database)
        with (
            _renaming(NotFoundError, TableNotExistException(source)),
            _renaming(AlreadyExistsError, TableAlreadyExistException(target)),
        ):
            self._session.rename_table(_plain(source), _plain(target))


def _plain(name: Identifier) -> str:
    if "/" in name.database + name.get_table_name():
        raise InvalidInputError(f"{name.get_full_name()!r} cannot be a name: it holds a slash")
    database = f"`{name.database}`" if "." in name.database else name.database
    return f"{database}.{name.get_table_name()}"


def _identifier(given: str | Identifier, on_main: bool = False) -> Identifier:
    name = Identifier.from_string(given) if isinstance(given, str) else given
    if name.is_system_table() or (on_main and name.branch):
        raise UnsupportedError(
            f"this call does not take the system table or branch {name.get_full_name()}"
        )
    if name.object.count("$") > (1 if name.branch else 0):
        raise InvalidInputError(f"{name.get_full_name()!r} names neither a table nor a branch")
    return name
