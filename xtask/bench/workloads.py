"""The benchmark's table, and the work that is done on it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engines import Engine, lengths

SEED = 20261225
WORDS = 20_000
BATCH_ROWS = 250_000
POSTPONED = {"bucket": "-2", "postpone.default-bucket-num": "16"}
UNCOMPACTED = {"bucket": "16", "write-only": "true"}
LATER_COMMITS = 10


def captions(rows: int, seed: int) -> pa.Array:
    """Twelve words of 4 to 9 letters each, Zipf 1.2 over the vocabulary."""
    spelling = np.random.default_rng(SEED)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = pa.array("".join(spelling.choice(letters, n)) for n in spelling.integers(4, 10, WORDS))
    weights = np.arange(1, WORDS + 1) ** -1.2
    picks = np.random.default_rng(seed).choice(WORDS, (12, rows), p=weights / weights.sum())
    return pc.binary_join_element_wise(*(words.take(each) for each in picks), " ")


def sample(folder: Path, rows: int) -> pa.Table:
    """The table's rows, generated once and then read from a file."""
    path = folder / f"sample-{rows}.arrow"
    if not path.exists():
        random, labels = np.random.default_rng(SEED), pa.array(f"label-{n}" for n in range(100))
        batches = []
        for start in range(0, rows, BATCH_ROWS):
            count = min(BATCH_ROWS, rows - start)
            columns = {
                "id": np.arange(start, start + count),
                "label": labels.take(random.integers(0, 100, count)),
                "score": random.random(count),
                "caption": captions(count, start),
            }
            batches.append(pa.record_batch(columns))
        with pa.ipc.new_file(path.with_suffix(".draft"), batches[0].schema) as file:
            file.write_table(pa.Table.from_batches(batches))
        path.with_suffix(".draft").rename(path)
    return pa.ipc.open_file(pa.OSFile(str(path))).read_all()


@dataclasses.dataclass(frozen=True)
class Trial:
    """What is timed, and the rows that it must return or else leave in the table."""

    run: Callable[[], pa.Table | None]
    expected: Callable[[], pa.Table]


def scattered(data: pa.Table, count: int) -> pa.Array:
    return pa.array(
        np.sort(np.random.default_rng(count).choice(data.num_rows, count, replace=False))
    )


def without(data: pa.Table, ids: pa.Array) -> pa.Table:
    return data.filter(pc.invert(pc.is_in(data["id"], ids)))


def picked(data: pa.Table, ids: pa.Array) -> pa.Table:
    return data.filter(pc.is_in(data["id"], ids))


def update(engine: Engine, data: pa.Table, ids: pa.Array) -> Trial:
    new = picked(data, ids).set_column(3, "caption", captions(len(ids), 1)).combine_chunks()
    return Trial(
        lambda: engine.update(new, "caption"), lambda: pa.concat_tables([without(data, ids), new])
    )


def delete(engine: Engine, data: pa.Table) -> Trial:
    ids = scattered(data, data.num_rows // 100)
    return Trial(lambda: engine.delete(ids), lambda: without(data, ids))


def among(ids: pa.Array) -> str:
    return f"id IN ({', '.join(map(str, ids.to_pylist()))})"


def plain_update(engine: Engine, data: pa.Table) -> Trial:
    ids = scattered(data, 100)
    new = picked(data, ids).set_column(3, "caption", pa.repeat("fixed", len(ids)))
    return Trial(
        lambda: engine.caption_where(among(ids), "fixed"),
        lambda: pa.concat_tables([without(data, ids), new]),
    )


def plain_delete(engine: Engine, data: pa.Table) -> Trial:
    ids = scattered(data, 100)
    return Trial(lambda: engine.delete_where(among(ids)), lambda: without(data, ids))


def take(engine: Engine, data: pa.Table) -> Trial:
    ids = scattered(data, 100)
    return Trial(lambda: engine.take(ids), lambda: picked(data, ids))


def source(data: pa.Table) -> pa.Table:
    """As many scattered rows of the table as new ones, with new values in every column."""
    count, random = data.num_rows // 80, np.random.default_rng(2)
    ids = np.concatenate([scattered(data, count), np.arange(count) + data.num_rows])
    columns = [
        random.permutation(ids),
        data["label"].take(random.integers(0, 100_000, 2 * count) % data.num_rows),
        random.random(2 * count),
        captions(2 * count, 3),
    ]
    return pa.table(columns, data.schema).combine_chunks()


def upsert(run: Callable[[pa.Table], None], data: pa.Table) -> Trial:
    rows = source(data)
    return Trial(lambda: run(rows), lambda: pa.concat_tables([without(data, rows["id"]), rows]))


def merge(engine: Engine, data: pa.Table) -> Trial:
    rows = source(data)

    def expected() -> pa.Table:
        scores = picked(rows, data["id"]).sort_by("id")["score"]
        matched = picked(data, rows["id"]).set_column(2, "score", scores)
        return pa.concat_tables([without(data, rows["id"]), matched, without(rows, data["id"])])

    return Trial(lambda: engine.merge(rows), expected)


def backfill(engine: Engine, data: pa.Table) -> Trial:
    return Trial(engine.backfill, lambda: data.set_column(2, "score", lengths(data)))


def keyed(engine: Engine, data: pa.Table, options: dict[str, str]) -> Trial:
    order = np.random.default_rng(3).permutation(data.num_rows)
    whole = data.cast(data.schema.set(3, pa.field("caption", pa.large_string()))).combine_chunks()
    starts = range(0, data.num_rows, BATCH_ROWS)
    shuffled = pa.concat_tables(
        whole.take(order[start : start + BATCH_ROWS]).cast(data.schema) for start in starts
    )
    return Trial(lambda: engine.load_keyed(shuffled, options), lambda: data)


def later_commit(data: pa.Table, number: int) -> pa.Table:
    """A scattered hundredth of the rows, each with a new `score` and `caption`."""
    count, random = data.num_rows // 100, np.random.default_rng([SEED, number])
    rows = picked(data, pa.array(random.choice(data.num_rows, count, replace=False)))
    rows = rows.set_column(2, "score", pa.array(random.random(count)))
    return rows.set_column(3, "caption", captions(count, number + 1)).combine_chunks()


def after_commits(data: pa.Table) -> pa.Table:
    """The rows that the table has after `keyed_commits`."""
    latest = data.slice(0, 0)
    for number in range(LATER_COMMITS):
        rows = later_commit(data, number)
        latest = pa.concat_tables([without(latest, rows["id"]), rows])
    return pa.concat_tables([without(data, latest["id"]), latest])


def keyed_commits(engine: Engine, data: pa.Table) -> Trial:
    load = keyed(engine, data, UNCOMPACTED)
    commits = [later_commit(data, number) for number in range(LATER_COMMITS)]

    def run() -> None:
        load.run()
        for rows in commits:
            engine.write_keyed(rows)

    return Trial(run, lambda: after_commits(data))


def point(engine: Engine, data: pa.Table) -> Trial:
    """It looks for a key that has more than one version."""
    ids = later_commit(data, LATER_COMMITS // 2)["id"]
    key = ids[len(ids) // 3].as_py()
    return Trial(lambda: engine.lookup(key), lambda: picked(after_commits(data), pa.array([key])))


def merged_stream(engine: Engine, data: pa.Table) -> Trial:
    """It keeps no row, so its peak memory is all the engine's."""

    def run() -> None:
        count = sum(batch.num_rows for batch in engine.stream())
        if count != data.num_rows:
            raise ValueError(f"the stream has {count} rows, not {data.num_rows}")

    return Trial(run, lambda: after_commits(data))


def change_keys(engine: Engine, data: pa.Table) -> Trial:
    ids = scattered(data, 100)
    scores = pa.array(np.arange(len(ids)) + 2.0)
    rows = pa.table({"id": ids, "score": scores})

    def expected() -> pa.Table:
        before = after_commits(data)
        changed = picked(before, ids).sort_by("id").set_column(2, "score", scores)
        return pa.concat_tables([without(before, ids), changed])

    return Trial(lambda: engine.upsert(rows), expected)


def diff(engine: Engine, data: pa.Table) -> Trial:
    ids = scattered(data, 100)
    updated = update(engine, data, ids)
    updated.run()
    return Trial(engine.diff, lambda: picked(updated.expected(), ids))


def adjacent(data: pa.Table) -> pa.Array:
    return pa.array(np.arange(data.num_rows // 100) + data.num_rows // 3)


WORKLOADS: dict[str, Callable[[Engine, pa.Table], Trial]] = {
    "append": lambda engine, data: Trial(lambda: engine.load(data), lambda: data),
    "append-large": lambda engine, data: Trial(lambda: engine.load_large(data), lambda: data),
    "update-1": lambda engine, data: update(engine, data, scattered(data, 1)),
    "update-100": lambda engine, data: update(engine, data, scattered(data, 100)),
    "update-run": lambda engine, data: update(engine, data, adjacent(data)),
    "update-1pct": lambda engine, data: update(engine, data, scattered(data, data.num_rows // 100)),
    "delete": delete,
    "plain-append": lambda engine, data: Trial(lambda: engine.load_plain(data), lambda: data),
    "plain-update": plain_update,
    "plain-delete": plain_delete,
    "upsert": lambda engine, data: upsert(engine.upsert, data),
    "reinsert": lambda engine, data: upsert(engine.reinsert, data),
    "merge": merge,
    "backfill": backfill,
    "scan": lambda engine, data: Trial(engine.scan, lambda: data),
    "scan-large": lambda engine, data: Trial(engine.scan, lambda: data),
    "take": take,
    "diff": diff,
    "bucketed": lambda engine, data: keyed(engine, data, {"bucket": "16"}),
    "postpone": lambda engine, data: keyed(engine, data, POSTPONED),
    "keyed-commits": keyed_commits,
    "point": point,
    "merged-scan": lambda engine, data: Trial(engine.scan, lambda: after_commits(data)),
    "merged-stream": merged_stream,
    "change-100": change_keys,
}

ON_EMPTY_FOLDER = {
    "append",
    "append-large",
    "plain-append",
    "bucketed",
    "postpone",
    "keyed-commits",
}

LOADS = {
    "scan-large": "append-large",
    **dict.fromkeys(["plain-update", "plain-delete"], "plain-append"),
    **dict.fromkeys(["point", "merged-scan", "merged-stream", "change-100"], "keyed-commits"),
}
"""The workload whose table another starts from, where that is not `append`."""

TARGETS = {
    "append": 2,
    "update-100": 15,
    "update-run": 10,
    "update-1pct": 3,
    "delete": 2,
    "upsert": 3.5,
    "merge": 20,
    "backfill": 2.5,
    "scan": 1.8,
    "take": 5,
    "bucketed": 2,
    "point": 2,
    "merged-scan": 2,
}
"""How many times faster than the better PyPaimon backend the native executor should be."""

AGAINST_LANCE = {"reinsert": 1, "update-run": 2}
"""How many times faster than Lance the native executor should be."""

AGAINST_LARGE_FILES = {"append": "append-large", "scan": "scan-large"}
"""The same work with Paimon's file size, against which a workload may lose a tenth."""

AGAINST_OWN_SCAN = {"change-100": ("merged-scan", 5), "diff": ("scan", 3)}
"""A scan of ours, and how many times faster than that a workload should be."""
