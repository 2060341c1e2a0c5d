"""Progress of long work."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TypeAlias

OnProgress: TypeAlias = Callable[[int, int], object]
Progress: TypeAlias = bool | OnProgress
"""True for a line on standard error, or a function of the rows and bytes written so far."""


@contextlib.contextmanager
def reporting(progress: Progress) -> Iterator[OnProgress | None]:
    if not isinstance(progress, bool):
        yield progress
    elif not progress:
        yield None
    else:
        try:
            yield _show
        finally:
            print(file=sys.stderr)


def _show(rows: int, written: int) -> None:
    print(
        f"\r{rows:,} rows, {written / 2**20:,.1f} MiB written", end="", file=sys.stderr, flush=True
    )
