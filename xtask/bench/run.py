"""Runs each workload on a fresh copy of a table that the same engine wrote. It needs Linux."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa

from cluster import cluster_costs
from engines import CANNOT, ONLY, OURS, PEERS, SLOW_SECONDS
from growth import shape_costs
from history import commit_times
from races import race_costs
from remote import one_row_costs, remote_costs
from shapes import SHAPES
from vectors import vector_costs
from workloads import (
    AGAINST_LANCE,
    AGAINST_LARGE_FILES,
    AGAINST_OWN_SCAN,
    LOADS,
    ON_EMPTY_FOLDER,
    TARGETS,
    WORKLOADS,
    sample,
)

Study = Callable[[argparse.Namespace], Iterator[str]]
STUDIES: dict[str, Study] = {
    "commits": lambda args: commit_times(args.folder / "table"),
    "races": lambda args: race_costs(args.folder / "table", args.rows, args.runs),
    "s3": lambda args: remote_costs(sample(args.folder, args.rows), args.runs),
    "update-1-s3": lambda args: one_row_costs(sample(args.folder, args.rows)),
    "shapes": lambda args: shape_costs(args.folder / "shape", args.shapes),
    "vectors": lambda args: vector_costs(args.folder / "table", args.engines, args.runs),
    "ray": lambda args: cluster_costs(
        sample(args.folder, args.rows), args.folder / "table", args.engines, args.runs
    ),
}
"""Measurements with a form of their own."""

MEBIBYTE = 2**20
USUAL_ROWS = 4_000_000
PEER_TIME_LIMIT = 90
MOST_WRITTEN_MEBIBYTES = 32

Figures = dict[str, float]


def trial(engine: str, workload: str, folder: Path, rows: int, check: bool) -> Figures:
    load = workload if workload in LOADS.values() else LOADS.get(workload, "append")
    table, loaded = folder / "table", folder / f"loaded-{engine}-{load}"
    if workload not in ON_EMPTY_FOLDER and not loaded.exists():
        trial(engine, load, folder, rows, check=False)
    shutil.rmtree(table, ignore_errors=True)
    if workload in ON_EMPTY_FOLDER:
        table.mkdir()
    else:
        shutil.copytree(loaded, table)
    os.sync()
    script = Path(__file__).with_name("trial.py")
    args = [
        sys.executable,
        str(script),
        engine,
        workload,
        str(table),
        str(rows),
        "check" if check else "trust",
    ]
    limit = PEER_TIME_LIMIT * max(1, rows / USUAL_ROWS) if engine in PEERS else None
    done = subprocess.run(args, check=True, stdout=subprocess.PIPE, timeout=limit)
    if workload == load and not loaded.exists():
        table.rename(loaded)
    return dict(json.loads(done.stdout.splitlines()[-1]))


def synced_copy(folder: Path, size: int) -> float:
    """The seconds to copy and sync a file of `size` bytes that is in the page cache."""
    source, target = folder / "copy-source", folder / "copy-target"
    source.write_bytes(os.urandom(size))
    os.sync()
    start = time.perf_counter()
    with source.open("rb") as old, target.open("wb") as new:
        shutil.copyfileobj(old, new, MEBIBYTE)
        new.flush()
        os.fsync(new.fileno())
    seconds = time.perf_counter() - start
    source.unlink()
    target.unlink()
    return seconds


def measure(workload: str, engines: list[str], args: argparse.Namespace) -> dict[str, Figures]:
    """Medians by engine. The engines take turns, so that noise meets them alike."""
    trials: dict[str, list[Figures]] = {engine: [] for engine in engines}
    for run in range(args.runs):
        check = run == 0 and not args.unchecked
        for engine in list(trials):
            if engine in PEERS and run > 0 and trials[engine][0]["seconds"] > SLOW_SECONDS:
                continue
            try:
                trials[engine].append(trial(engine, workload, args.folder, args.rows, check))
            except subprocess.TimeoutExpired as stopped:
                print(f"| {workload} | {engine} | stopped after {stopped.timeout:.0f} | | | |")
                del trials[engine]
            except subprocess.CalledProcessError as failed:
                # On large tables the kernel may kill a peer that runs out of memory.
                if engine in OURS or failed.returncode != -signal.SIGKILL:
                    raise
                print(f"| {workload} | {engine} | killed | | | |")
                del trials[engine]
    return {
        engine: {key: statistics.median(each[key] for each in done) for key in done[0]}
        for engine, done in trials.items()
    }


def report(workload: str, results: dict[str, Figures]) -> None:
    for engine, figures in results.items():
        ratio = (
            f"{figures['seconds'] / results['native']['seconds']:.1f}"
            if "native" in results
            else ""
        )
        cells = [
            f"{figures['seconds']:.3f}",
            ratio,
            f"{figures['memory'] / MEBIBYTE:.0f}",
            f"{figures['written'] / MEBIBYTE:.2f}",
        ]
        print(f"| {workload} | {engine} | {' | '.join(cells)} |", flush=True)


def verdict(ratio: float, target: float) -> str:
    if ratio >= target:
        return "met"
    return "met within 15%" if ratio >= 0.85 * target else "MISSED"


def verdicts(workload: str, results: dict[str, Figures], folder: Path, runs: int) -> Iterator[str]:
    native = results.get("native")
    paimon = [each["seconds"] for name, each in results.items() if name.startswith("pypaimon")]
    if native and workload in AGAINST_LANCE and "lance" in results:
        ratio = results["lance"]["seconds"] / native["seconds"]
        judged = f"target {AGAINST_LANCE[workload]} {verdict(ratio, AGAINST_LANCE[workload])}"
        yield f"{workload}: {ratio:.1f} times as fast as Lance; {judged}"
    if native and workload == "update-1":
        written = native["written"] / MEBIBYTE
        judged = f"limit {MOST_WRITTEN_MEBIBYTES} {verdict(MOST_WRITTEN_MEBIBYTES, written)}"
        yield f"{workload}: {written:.1f} MiB written; {judged}"
    if native and workload in ("plain-update", "plain-delete") and "delta-rs" in results:
        ratio = results["delta-rs"]["seconds"] / native["seconds"]
        yield f"{workload}: {ratio:.1f} times as fast as delta-rs; target 4 {verdict(ratio, 4)}"
    if native and paimon and workload in TARGETS:
        ratio, target = min(paimon) / native["seconds"], TARGETS[workload]
        said = f"{ratio:.1f} times as fast as PyPaimon"
        yield f"{workload}: {said}; target {target} {verdict(ratio, target)}"
    if native and workload == "update-100":
        copy = statistics.median(synced_copy(folder, int(native["written"])) for _ in range(runs))
        ratio = native["seconds"] / copy
        yield f"{workload}: {ratio:.1f} times a synced copy of the column ({copy:.3f} s); limit 3"


def own_verdicts(seconds: dict[str, float]) -> Iterator[str]:
    """The targets that compare two of the native executor's own workloads."""
    for workload, (scan, target) in AGAINST_OWN_SCAN.items():
        if workload in seconds and scan in seconds:
            ratio = seconds[scan] / seconds[workload]
            judged = f"target {target} {verdict(ratio, target)}"
            yield f"{workload}: {ratio:.1f} times as fast as {scan}; {judged}"
    for workload, large in AGAINST_LARGE_FILES.items():
        if workload in seconds and large in seconds:
            ratio = seconds[workload] / seconds[large]
            judged = f"limit 1.1 {verdict(1.1, ratio)}"
            yield f"{workload}: {ratio:.2f} times as long as {large}; {judged}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask bench", description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "--peers", action="store_true", help="also run PyPaimon, Lance and delta-rs"
    )
    parser.add_argument("--engines", nargs="+", choices=OURS | PEERS, help="run only these")
    every = [*WORKLOADS, *STUDIES]
    parser.add_argument("--workloads", nargs="+", choices=every, default=every)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--rows", type=int, default=USUAL_ROWS)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--unchecked", action="store_true", help="do not compare the rows")
    args = parser.parse_args()
    args.engines = args.engines or list(OURS | PEERS if args.peers else OURS)

    args.folder.mkdir(parents=True, exist_ok=True)
    for stale in args.folder.glob("loaded-*"):
        shutil.rmtree(stale)
    sample(args.folder, args.rows)
    pa.default_memory_pool().release_unused()
    print(f"{args.rows:,} rows, {os.cpu_count()} cores, medians of {args.runs}\n")
    print("| Workload | Engine | Seconds | Times native | Peak MiB | Written MiB |")
    print("|---|---|---|---|---|---|")
    lines: list[str] = []
    native_seconds: dict[str, float] = {}
    for workload in filter(WORKLOADS.__contains__, args.workloads):
        able = [engine for engine in args.engines if (engine, workload) not in CANNOT]
        if workload in ONLY:
            able = [engine for engine in able if engine in ONLY[workload]]
        results = measure(workload, able, args)
        report(workload, results)
        lines += verdicts(workload, results, args.folder, args.runs)
        if "native" in results:
            native_seconds[workload] = results["native"]["seconds"]
    lines += own_verdicts(native_seconds)
    print("", *lines, sep="\n", flush=True)
    for study in filter(STUDIES.__contains__, args.workloads):
        print()
        for line in STUDIES[study](args):
            print(line, flush=True)


if __name__ == "__main__":
    main()
