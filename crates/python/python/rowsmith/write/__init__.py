"""PyPaimon's `pypaimon.write`. Calling this module is the one-call `rowsmith.write`."""

import sys
import types

from rowsmith import _table


class _Callable(types.ModuleType):
    """The function and the package have one name, and `rowsmith.write.table_write` must resolve."""

    __call__ = staticmethod(_table.write)


sys.modules[__name__].__class__ = _Callable
