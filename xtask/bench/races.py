"""Whether a large change gets through beside a writer that commits ten times a second."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import multiprocessing
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Event
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import rowsmith
from shapes import expect

PERIOD_SECONDS = 0.1
TARGET = 5
OLD, LARGE, SMALL = -1, -2, -3
"""The `mark` of a row at first, and as each writer leaves it."""
TIMEOUT = {"commit.timeout": "30 s"}


def rows_of(ids: NDArray[np.int64], mark: int) -> pa.Table:
    scores = np.random.default_rng(len(ids)).random(len(ids))
    return pa.table({"id": ids, "mark": np.full(len(ids), mark), "score": scores})


def write(table: rowsmith.Table, rows: int) -> Callable[[], object]:
    new = rows_of(np.random.default_rng(rows).permutation(rows), LARGE)
    return lambda: table.append(new)


def add_one(table: rowsmith.Table, count: int) -> None:
    table.append(rows_of(np.array([-2 - count]), SMALL))


def update(table: rowsmith.Table, rows: int) -> Callable[[], object]:
    return lambda: table.update(set={"mark": LARGE}, where="id % 2 = 0")


def update_one(table: rowsmith.Table, count: int) -> None:
    table.update(set={"mark": SMALL}, where=f"id = {2 * count + 1}")


@dataclasses.dataclass(frozen=True)
class Race:
    large: Callable[[rowsmith.Table, int], Callable[[], object]]
    small: Callable[[rowsmith.Table, int], None]
    divisor: int
    """The benchmark's rows, divided by this, are those of the large change."""
    primary_key: tuple[str, ...] = ()
    options: dict[str, str] = dataclasses.field(default_factory=dict)


PLAIN = {"row-tracking.enabled": "false", "data-evolution.enabled": "false"}
RACES = {
    "write, dynamic buckets": Race(write, add_one, 4, ("id",)),
    "write, 4 buckets": Race(write, add_one, 4, ("id",), {"bucket": "4"}),
    "update, data evolution": Race(update, update_one, 8),
    "update, primary key": Race(update, update_one, 8, ("id",)),
    "update, append table": Race(
        update, update_one, 8, (), PLAIN | {"deletion-vectors.enabled": "false"}
    ),
    "update, append table with vectors": Race(
        update, update_one, 8, (), PLAIN | {"deletion-vectors.enabled": "true"}
    ),
}


def trickle(name: str, folder: Path, commits: Synchronized[int], stop: Event) -> None:
    """Starts a commit ten times a second, or at once if the last took longer."""
    table = rowsmith.open(folder)
    for count in itertools.count():
        start = time.perf_counter()
        RACES[name].small(table, count)
        commits.value = count + 1
        if stop.wait(max(0.0, start + PERIOD_SECONDS - time.perf_counter())):
            return


@contextlib.contextmanager
def beside(name: str, folder: Path, phase: float) -> Iterator[Synchronized[int]]:
    """Runs the small writer in another process, from `phase` of a period before the block."""
    context = multiprocessing.get_context("forkserver")
    commits, stop = context.Value("i", 0), context.Event()
    process = context.Process(target=trickle, args=(name, folder, commits, stop))
    process.start()
    try:
        while commits.value == 0 and process.is_alive():
            time.sleep(0.001)
        time.sleep(phase * PERIOD_SECONDS)
        yield commits
    finally:
        stop.set()
        process.join()
    expect(process.exitcode, 0)


def timed(name: str, folder: Path, rows: int, phase: float | None) -> tuple[float, int]:
    """The seconds of the large change, and the commits of the small writer meanwhile. Without a
    `phase` it runs alone."""
    race = RACES[name]
    shutil.rmtree(folder, ignore_errors=True)
    first = rows_of(np.array([-1]) if race.large is write else np.arange(2 * rows), OLD)
    rowsmith.write(folder, first, primary_key=race.primary_key, options=race.options | TIMEOUT)
    table = rowsmith.open(folder)
    work = race.large(table, rows)
    alone = contextlib.nullcontext(multiprocessing.Value("i", 0))
    with alone if phase is None else beside(name, folder, phase) as commits:
        before, start = commits.value, time.perf_counter()
        work()
        seconds, meanwhile = time.perf_counter() - start, commits.value - before

    found = table.scan().to_arrow()
    marks = found["mark"].to_numpy()
    expect((int((marks == LARGE).sum()), int((marks == SMALL).sum())), (rows, commits.value))
    added = rows + commits.value if race.large is write else 0
    expect((found.num_rows, len(found["id"].unique())), (first.num_rows + added,) * 2)
    return seconds, meanwhile


def race_costs(folder: Path, rows: int, runs: int) -> Iterator[str]:
    yield "| Race | Rows | Alone, seconds | Beside | Slowest | Small commits | Times | Target |"
    yield "|---|---|---|---|---|---|---|---|"
    for name, race in RACES.items():
        size = rows // race.divisor
        alone = statistics.median(timed(name, folder, size, None)[0] for _ in range(runs))
        raced = [timed(name, folder, size, (run + 0.5) / runs) for run in range(runs)]
        seconds = statistics.median(each for each, _ in raced)
        cells = [
            f"{size:,}",
            f"{alone:.3f}",
            f"{seconds:.3f}",
            f"{max(each for each, _ in raced):.3f}",
            f"{statistics.median(commits for _, commits in raced):g}",
            f"{seconds / alone:.1f}",
            f"{TARGET} {'met' if seconds <= TARGET * alone else 'MISSED'}",
        ]
        yield f"| {name} | {' | '.join(cells)} |"
