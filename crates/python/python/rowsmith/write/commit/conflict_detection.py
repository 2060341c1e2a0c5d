"""PyPaimon's name for a layout conflict."""

from rowsmith.errors import LayoutConflictError

RowIdExistenceConflict = LayoutConflictError
