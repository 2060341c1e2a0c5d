"""Databases and tables as directories."""

from rowsmith.catalog._catalog import Catalog, _identifier
from rowsmith.common.identifier import Identifier
from rowsmith.schema.schema import Schema


class FileSystemCatalog(Catalog):
    """The tables below one warehouse, which may be a directory or an object store's URL."""

    def get_database_path(self, name: str) -> str:
        return self._session.locate(name, "table").rpartition("/")[0]

    def get_table_path(self, identifier: str | Identifier) -> str:
        name = _identifier(identifier)
        return self._session.locate(name.database, name.get_table_name())

    def get_table_schema(self, identifier: str | Identifier) -> Schema:
        return self._data_table(identifier).schema()
