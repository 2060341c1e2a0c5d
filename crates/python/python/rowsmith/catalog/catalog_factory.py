"""Makes a catalog from options."""

from collections.abc import Mapping
from typing import Any

from rowsmith.catalog.filesystem_catalog import FileSystemCatalog
from rowsmith.errors import UnsupportedError


class CatalogFactory:
    @staticmethod
    def create(catalog_options: Mapping[str, Any]) -> FileSystemCatalog:
        """The catalog in the directory that the option `warehouse` names."""
        metastore = catalog_options.get("metastore", "filesystem")
        if metastore != "filesystem":
            raise UnsupportedError(f"metastore `{metastore}` is not supported")
        return FileSystemCatalog(catalog_options)
