"""PyPaimon's `pypaimon.write`. Calling this module is the one-call `rowsmith.write`."""

import importlib
import inspect
import sys
import types

from rowsmith import _table


class _Callable(types.ModuleType):
    """The function and the package have one name, and `rowsmith.write.table_write` must resolve."""

    __call__ = staticmethod(_table.write)
    __signature__ = inspect.signature(_table.write)

    def __reduce__(self) -> tuple[object, ...]:
        return importlib.import_module, (self.__name__,)


sys.modules[__name__].__class__ = _Callable
__doc__ = f"{__doc__}\n\nwrite{_Callable.__signature__}\n\n{inspect.getdoc(_table.write)}"
