"""Whether a small commit gets slower as the table's history grows."""

from __future__ import annotations

import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa

import rowsmith

COMMITS = 2000
WINDOW = 200
"""Means over this many take in the commits that merge manifests."""

Change = Callable[[rowsmith.Table, int], object]
CHANGES: dict[str, Change] = {
    "appends": lambda table, n: table.append(pa.table({"n": [n]})),
    "updates": lambda table, n: table.update(pa.table({"_ROW_ID": [n], "n": [-1]})),
}


def commit_times(folder: Path) -> Iterator[str]:
    """Appends a row at a time, and then updates the newest row after each append."""
    for name, change in CHANGES.items():
        shutil.rmtree(folder, ignore_errors=True)
        rowsmith.write(folder, {"n": [0]})
        table, seconds = rowsmith.open(folder), []
        for n in range(1, COMMITS + WINDOW + 1):
            if name == "updates":
                CHANGES["appends"](table, n)
            start = time.perf_counter()
            change(table, n)
            seconds.append(time.perf_counter() - start)
        first, last = (
            1000 * statistics.mean(each) for each in (seconds[:WINDOW], seconds[COMMITS:])
        )
        said = f"{first:.1f} ms at first, {last:.1f} ms after {COMMITS:,} of them"
        yield f"commits: one-row {name} take {said}: {last / first:.2f} times; limit 2"
