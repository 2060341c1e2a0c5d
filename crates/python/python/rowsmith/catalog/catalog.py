"""What every catalog offers, under PyPaimon's name for it."""

from rowsmith.catalog._catalog import Catalog
from rowsmith.common.identifier import Identifier

__all__ = ["Catalog", "Identifier"]
