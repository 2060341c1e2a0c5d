"""Makes a catalog from options."""

from collections.abc import Mapping
from typing import Any

from rowsmith.catalog._catalog import Catalog
from rowsmith.catalog.filesystem_catalog import FileSystemCatalog


class CatalogFactory:
    @staticmethod
    def create(catalog_options: Mapping[str, Any]) -> Catalog:
        """The catalog at the option `warehouse` or, with `metastore` = `rest`, at `uri`."""
        is_plain = catalog_options.get("metastore", "filesystem") == "filesystem"
        return (FileSystemCatalog if is_plain else Catalog)(catalog_options)
