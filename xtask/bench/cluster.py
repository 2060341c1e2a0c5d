"""Changes on a local Ray cluster beside PyPaimon's, and what a plan costs as groups multiply."""

from __future__ import annotations

import functools
import importlib
import os
import pickle
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from engines import OURS, PEERS, SLOW_SECONDS, by_row_id
from workloads import captions, picked, scattered, source

PACKAGES = {"native": "rowsmith", "pypaimon-python": "pypaimon", "pypaimon-rust": "pypaimon"}
TARGET = 3
WARM_UP_ROWS = 8_000


def jobs(ray: Any, package: str, data: pa.Table, folder: Path) -> dict[str, Callable[[], bool]]:
    """Each says whether it changed as many rows as it should."""
    api, options = importlib.import_module(f"{package}.ray"), {"warehouse": str(folder)}
    ids, rows = scattered(data, data.num_rows // 100), source(data)
    fixes = by_row_id(picked(data, ids).set_column(3, "caption", captions(len(ids), 1)), "caption")

    def update() -> bool:
        given = ray.data.from_arrow(fixes)
        done = api.update_by_row_id("db.t", given, options, update_cols=["caption"])
        return bool(done["num_updated"] == len(ids))

    def merge() -> bool:
        clauses = {
            "when_matched": [api.WhenMatched.update({"score": "s.score"})],
            "when_not_matched": [api.WhenNotMatched("*")],
        }
        done = api.merge_into("db.t", ray.data.from_arrow(rows), options, on=["id"], **clauses)
        return bool(done["num_matched"] == done["num_inserted"] == len(rows) // 2)

    return {"update_by_row_id": update, "merge_into": merge}


def seconds_of(ray: Any, engine: str, job: str, data: pa.Table, folder: Path) -> float:
    """After the same job on a few rows, which starts the workers and has them import."""
    for rows in (data[:WARM_UP_ROWS], data):
        shutil.rmtree(folder, ignore_errors=True)
        (OURS | PEERS)[engine](folder).load(rows)
        run = jobs(ray, PACKAGES[engine], rows, folder)[job]
        os.sync()
        start = time.perf_counter()
        if not run():
            raise RuntimeError(f"{engine} changed the wrong number of rows in {job}")
    return time.perf_counter() - start


def plan_costs(folder: Path) -> Iterator[str]:
    """Of an update of one row in every group."""
    import rowsmith.ray
    from rowsmith.ray._driver import Driver, open_table
    from rowsmith.ray._workers import Workers

    yield "| Groups | Bytes of all shares | Shared bytes | Planning s | Driver CPU s | Job s |"
    yield "|---|---|---|---|---|---|"
    for groups in (100, 1_000, 10_000):
        shutil.rmtree(folder, ignore_errors=True)
        rows = {"id": range(2 * groups), "caption": captions(2 * groups, 1)}
        rowsmith._table.write(folder, rows, options={"target-file-row-num": 2})
        driver, start = Driver(open_table(str(folder), {}), Workers(None)), time.perf_counter()
        plan = driver.spread.plan_change(True)
        shares = [each.to_json() for each in plan.shares(driver.most_shares)]
        planning = time.perf_counter() - start
        fixes = pa.table({"_ROW_ID": range(0, 2 * groups, 2), "caption": captions(groups, 2)})
        start, used = time.perf_counter(), time.process_time()
        rowsmith.ray.update_by_row_id(str(folder), fixes, {}, update_cols=["caption"])
        times = [planning, time.process_time() - used, time.perf_counter() - start]
        sizes = f"{sum(map(len, shares))} | {len(pickle.dumps(driver.target))}"
        yield f"| {groups} | {sizes} | {' | '.join(f'{each:.2f}' for each in times)} |"


def cluster_costs(data: pa.Table, folder: Path, engines: list[str], runs: int) -> Iterator[str]:
    sys.path.append(str(Path(__file__).parents[2] / "tests/python/support"))
    with importlib.import_module("local_ray").local_ray() as ray:
        timed = functools.partial(seconds_of, ray, data=data, folder=folder)
        for job in ("update_by_row_id", "merge_into"):
            times: dict[str, list[float]] = {name: [] for name in PACKAGES if name in engines}
            for name in list(times) * runs:
                if name in OURS or max(times[name], default=0) <= SLOW_SECONDS:
                    times[name].append(timed(name, job))
            medians = {name: statistics.median(each) for name, each in times.items()}
            yield f"ray {job}: " + ", ".join(f"{name} {s:.2f} s" for name, s in medians.items())
            if (native := medians.pop("native", None)) and medians:
                ratio = min(medians.values()) / native
                yield f"ray {job}: {ratio:.1f} times as fast as PyPaimon; target {TARGET}"
        yield from plan_costs(folder)
