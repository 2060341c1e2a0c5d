"""Progress of long work."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import TypeAlias

OnProgress: TypeAlias = Callable[..., object]
Progress: TypeAlias = bool | OnProgress
"""True for a line on standard error, or a function of the rows and bytes written so far. If it has
a parameter `headway`, that gets a `Headway`, or None where the total is not known."""

_NativeHeadway: TypeAlias = tuple[int, int, float | None]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Headway:
    """How far an operation has come that knows its total, as a backfill does."""

    done: int
    """The rows that have their values, those of a job's earlier runs included."""
    total: int
    time_left: datetime.timedelta | None
    """How long the rest takes at this run's speed so far, once it has computed a row."""

    def __str__(self) -> str:
        rows = f"{self.done:,} of {self.total:,} rows"
        if self.time_left is None or self.done == self.total:
            return rows
        return f"{rows}, {datetime.timedelta(seconds=round(self.time_left.total_seconds()))} left"


@contextlib.contextmanager
def reporting(progress: Progress) -> Iterator[OnProgress | None]:
    if not isinstance(progress, bool):
        yield _for_native(progress)
    elif not progress:
        yield None
    else:
        try:
            yield _for_native(_Line())
        finally:
            print(file=sys.stderr)


def _for_native(function: OnProgress | None) -> OnProgress | None:
    if function is None:
        return None
    if _takes_headway(function):
        return functools.partial(_with_headway, function)
    return lambda rows, written, headway=None: function(rows, written)


def _takes_headway(function: OnProgress) -> bool:
    try:
        return "headway" in inspect.signature(function).parameters
    except ValueError:
        # Some built-in functions have no signature.
        return False


def _with_headway(
    function: OnProgress, rows: int, written: int, native: _NativeHeadway | None = None
) -> None:
    headway = None
    if native is not None:
        done, total, seconds = native
        left = None if seconds is None else datetime.timedelta(seconds=seconds)
        headway = Headway(done=done, total=total, time_left=left)
    function(rows, written, headway=headway)


class _Line:
    """Writes each report over the one before."""

    def __init__(self) -> None:
        self._width = 0

    def __call__(self, rows: int, written: int, headway: Headway | None) -> None:
        counted = f"{rows:,} rows" if headway is None else str(headway)
        text = f"{counted}, {written / 2**20:,.1f} MiB written"
        print(f"\r{text:{self._width}}", end="", file=sys.stderr, flush=True)
        self._width = len(text)
