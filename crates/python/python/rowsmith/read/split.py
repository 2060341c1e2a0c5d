"""A split, under PyPaimon's name for it."""

from rowsmith.read.plan import Split

__all__ = ["Split"]
