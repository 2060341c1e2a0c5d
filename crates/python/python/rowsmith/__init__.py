"""Write and change rows in Apache Paimon tables without a JVM.

`open` and `write` lead to one-call operations that commit and retry. PyPaimon's write API is here
too, under the same module paths: start at `CatalogFactory`.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rowsmith._api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """Imports all names when one is first used. The command uses none, and so starts without
        pyarrow."""
        is_public = not name.startswith("_") or name in ("__all__", "__version__")
        if is_public and "__all__" not in globals():
            api = importlib.import_module("rowsmith._api")
            # It has no `__all__` yet while its own imports ask for a submodule.
            if names := getattr(api, "__all__", None):
                globals().update({each: getattr(api, each) for each in names}, __all__=names)
        if name not in globals():
            raise AttributeError(f"module 'rowsmith' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        __getattr__("__all__")
        return sorted(globals())
