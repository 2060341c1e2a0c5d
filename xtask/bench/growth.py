"""Runs each shape at its size and at ten times that, under a cap on memory, and compares them."""

from __future__ import annotations

import dataclasses
import multiprocessing
import re
import shutil
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

from shapes import SHAPES, Work
from trial import measured

MEBIBYTE = 2**20
GROWTH = 10
CAP_BYTES = 1024 * MEBIBYTE
"""Of the whole process, with Python and the shape's input. One that passes it is killed."""
CAP_SECONDS = 90
PEAK_BYTES = (256 + 64) * MEBIBYTE
"""The default memory limit, and the constant that the manual allows above it."""
TIME_GROWTH = 2 * GROWTH
"""Quadratic work would grow a hundredfold. Caches and noise may well double the tenfold."""


@dataclasses.dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


def run_shape(name: str, size: int, folder: Path, results: Connection) -> None:
    def without_output(work: Work) -> Cost:
        def run() -> None:
            work()

        seconds, peak, _ = measured(run)
        return Cost(seconds, max(peak, 0))

    # The shape checks its result when it is asked for more work, so the cost is sent last.
    costs = [without_output(work) for work in SHAPES[name].steps(folder, size)]
    results.send(costs[0])


def resident_bytes(pid: int | None) -> int:
    try:
        found = re.findall(r"VmRSS:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return 0
    return int(found[0]) * 1024 if found else 0


def cost_of(name: str, size: int, folder: Path) -> Cost | str:
    """What the shape costs in a process of its own, or why that gave no figure."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["growth"])
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=run_shape, args=(name, size, folder, theirs))
    process.start()
    deadline = time.monotonic() + CAP_SECONDS
    try:
        while process.is_alive():
            if resident_bytes(process.pid) > CAP_BYTES:
                return f"killed at {CAP_BYTES // MEBIBYTE} MiB"
            if time.monotonic() > deadline:
                return f"stopped after {CAP_SECONDS} s"
            process.join(0.02)
    finally:
        if process.is_alive():
            process.kill()
        process.join()
        shutil.rmtree(folder)
    cost: Cost | None = ours.recv() if ours.poll() else None
    return cost or "failed"


def compared(small: Cost, large: Cost) -> list[str]:
    growth = large.seconds / small.seconds
    faults = []
    if growth > TIME_GROWTH:
        faults.append("TIME")
    if max(small.peak_bytes, large.peak_bytes) > PEAK_BYTES:
        faults.append("PEAK")
    return [
        f"{small.seconds:.3f}",
        f"{large.seconds:.3f}",
        f"{growth:.1f}",
        f"{small.peak_bytes / MEBIBYTE:.0f}",
        f"{large.peak_bytes / MEBIBYTE:.0f}",
        f"{(large.peak_bytes - small.peak_bytes) / MEBIBYTE:+.0f}",
        " and ".join(faults) or "met",
    ]


def shape_costs(folder: Path, names: list[str]) -> Iterator[str]:
    yield "| Shape | Size | Seconds | At 10x | Times | Peak MiB | At 10x | More | Bounds |"
    yield "|---|---|---|---|---|---|---|---|---|"
    for name in names:
        shape = SHAPES[name]
        small = cost_of(name, shape.size, folder)
        large = small if isinstance(small, str) else cost_of(name, GROWTH * shape.size, folder)
        if isinstance(small, Cost) and isinstance(large, Cost):
            cells = compared(small, large)
        else:
            cells = [""] * 6 + [str(large).upper()]
        yield f"| {name} | {shape.size:,} {shape.unit} | {' | '.join(cells)} |"
