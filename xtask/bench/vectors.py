"""Builds an IVF index of embeddings, and updates a hundred of them."""

from __future__ import annotations

import multiprocessing
import os
import shutil
import statistics
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from engines import OURS, PEERS
from trial import measured
from workloads import SEED, scattered

ROWS, DIMENSIONS, CLUSTERS, QUERIES = 500_000, 128, 2_000, 30
ENGINES = ["native", "pypaimon-python", "pypaimon-rust", "lance"]
TARGETS = {"index": 1.5, "update": 10}


def clustered(count: int, seed: int) -> Any:
    centres = np.random.default_rng(SEED).standard_normal((CLUSTERS, DIMENSIONS), np.float32)
    random = np.random.default_rng(seed)
    noise = random.standard_normal((count, DIMENSIONS), np.float32)
    return centres[random.integers(0, CLUSTERS, count)] + noise


def as_rows(ids: Any, vectors: Any) -> pa.Table:
    return pa.table(
        {"id": ids, "v": pa.FixedSizeListArray.from_arrays(vectors.ravel(), DIMENSIONS)}
    )


def trial(name: str, folder: Path) -> dict[str, float]:
    vectors = clustered(ROWS, 1)
    engine, data = (OURS | PEERS)[name](folder), as_rows(np.arange(ROWS), vectors)
    engine.load(data)
    os.sync()
    ids, new = scattered(data, 100), clustered(100, 2)
    vectors = vectors.copy()
    vectors[ids.to_numpy()] = new
    update, _, _ = measured(lambda: engine.update(as_rows(ids, new), "v"))
    os.sync()
    index, memory, _ = measured(engine.index)

    norms, found = (vectors * vectors).sum(1), 0
    # Some queries are updated vectors, so a lost update would show in the recall.
    for query in [*new[: QUERIES // 3], *clustered(QUERIES - QUERIES // 3, 3)]:
        exact = np.argpartition(norms - 2 * (vectors @ query), 10)[:10]
        found += len(set(exact.tolist()) & set(engine.nearest(query)))
    return {"update": update, "index": index, "memory": memory, "recall": found / QUERIES / 10}


def vector_costs(folder: Path, engines: list[str], runs: int) -> Iterator[str]:
    trials: dict[str, list[dict[str, float]]] = {name: [] for name in ENGINES if name in engines}
    for name in list(trials) * runs:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            trials[name].append(process.submit(trial, name, folder).result())

    def median(name: str, figure: str) -> float:
        return statistics.median(each[figure] for each in trials[name])

    yield "| Vectors | Index seconds | Peak MiB | Recall@10 | Update seconds |"
    yield "|---|---|---|---|---|"
    for name in trials:
        index = f"{median(name, 'index'):.2f} | {median(name, 'memory') / 2**20:.0f}"
        yield f"| {name} | {index} | {median(name, 'recall'):.3f} | {median(name, 'update'):.3f} |"
    peers = [name for name in trials if name.startswith("pypaimon")]
    for work, target in TARGETS.items() if peers and "native" in trials else ():
        ratio = min(median(name, work) for name in peers) / median("native", work)
        yield f"vector {work}: {ratio:.1f} times as fast as PyPaimon; target {target}"
