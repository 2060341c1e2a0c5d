"""Times one workload on one engine, in a process of its own, and prints what it measured."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from engines import OURS, PEERS
from workloads import WORKLOADS, sample


def memory(which: str) -> int:
    """Bytes of the resident set: `VmRSS` now, or `VmHWM` at its peak."""
    return int(re.findall(rf"{which}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def measured(run: Callable[[], pa.Table | None]) -> tuple[float, int, pa.Table | None]:
    """The seconds that `run` takes, its peak memory apart from its output, and that output."""
    pa.default_memory_pool().release_unused()
    Path("/proc/self/clear_refs").write_text("5")
    before, start = memory("VmRSS"), time.perf_counter()
    output = run()
    seconds = time.perf_counter() - start
    return seconds, memory("VmHWM") - before - (0 if output is None else output.nbytes), output


def main(engine_name: str, workload: str, table: str, rows: str, check: str) -> None:
    folder = Path(table)
    engine = (OURS | PEERS)[engine_name](folder)
    trial = WORKLOADS[workload](engine, sample(folder.parent, int(rows)))

    size_before = size(folder)
    seconds, peak, output = measured(trial.run)

    if check == "check":
        expected, found = trial.expected(), engine.scan() if output is None else output
        if (
            not found.select(expected.column_names)
            .cast(expected.schema)
            .sort_by("id")
            .equals(expected.sort_by("id"))
        ):
            sys.exit(f"{engine_name} gave wrong rows for {workload}")
    figures = {"seconds": seconds, "memory": max(peak, 0), "written": size(folder) - size_before}
    print(json.dumps(figures), flush=True)
    if engine_name in PEERS:
        # delta-rs sometimes aborts while the interpreter shuts down.
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
