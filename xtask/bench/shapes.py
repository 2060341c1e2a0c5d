"""Awkward tables and inputs, each with the work that strains memory or time on it.

A shape takes a folder and a size. It prepares there, yields the work to measure, and then checks
what that work did.
"""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import multiprocessing
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import rowsmith
from rowsmith.errors import InvalidInputError

Work = Callable[[], object]
Steps = Iterator[Work]

OPTIONS = {"rowsmith.fsync": "false"}
"""Syncing thousands of files would hide how the rest of the work grows."""
LONG_VALUE_BYTES = 100_000


@dataclasses.dataclass(frozen=True)
class Shape:
    steps: Callable[[Path, int], Steps]
    size: int
    """The smaller of its two sizes."""
    unit: str


def numbered(rows: int) -> pa.Table:
    return pa.table({"id": np.arange(rows), "v": np.zeros(rows, np.int64)})


def spread(rows: int, partitions: int) -> pa.Table:
    """Rows that visit each partition equally often, in no order."""
    places = np.random.default_rng(rows).permutation(rows) % partitions
    return numbered(rows).append_column("p", pa.array(places))


def wide(rows: int, columns: int) -> pa.Table:
    random = np.random.default_rng(columns)
    return pa.table(
        {"id": np.arange(rows)} | {f"c{n}": random.random(rows) for n in range(columns)}
    )


def with_value(rows: pa.Table, value: int) -> pa.Table:
    return rows.set_column(1, "v", pa.array(np.full(rows.num_rows, value)))


def created(folder: Path, rows: object, partition_by: str | None = None) -> rowsmith.Table:
    rowsmith.write(folder / "table", rows, partition_by=partition_by or (), options=OPTIONS)
    return rowsmith.open(folder / "table")


def apart(prepare: Work) -> None:
    """Runs `prepare` in another process. Here the allocator would keep what it has freed, and the
    work would use that memory unseen."""
    process = multiprocessing.get_context("fork").Process(target=prepare)
    process.start()
    process.join()
    expect(process.exitcode, 0)


def stored(folder: Path, rows: object, partition_by: str | None = None) -> rowsmith.Table:
    """A table that was written before the work."""
    apart(lambda: created(folder, rows, partition_by))
    return rowsmith.open(folder / "table")


def keyed(folder: Path, rows: pa.Table) -> rowsmith.Table:
    """A table with dynamic buckets that was written before the work."""
    apart(lambda: rowsmith.write(folder / "table", rows, primary_key="id", options=OPTIONS))
    return rowsmith.open(folder / "table")


def scanned(folder: Path, where: str | None = None) -> int:
    """Reads every column of the matching rows, and counts those."""
    return sum(batch.num_rows for batch in rowsmith.open(folder / "table").scan(where=where))


def data_files(folder: Path) -> int:
    return sum(1 for _ in folder.rglob("data-*"))


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"found {found!r}, not {wanted!r}")


@contextlib.contextmanager
def beside(change: Callable[[int], object]) -> Iterator[None]:
    """Makes `change` ten times a second while the block runs."""
    done = threading.Event()

    def repeat() -> None:
        for count in itertools.count():
            change(count)
            if done.wait(0.1):
                return

    rival = threading.Thread(target=repeat)
    rival.start()
    try:
        yield
    finally:
        done.set()
        rival.join()


def raced_write(folder: Path, rows: int) -> Steps:
    table, new = keyed(folder, pa.table({"id": [-1], "v": [1]})), numbered(rows)
    with beside(lambda count: table.append({"id": [-2 - count], "v": [1]})):
        yield lambda: table.append(new)
    expect(scanned(folder, "v = 0"), rows)


def raced_update(folder: Path, rows: int) -> Steps:
    table = stored(folder, numbered(2 * rows))
    with beside(lambda count: table.update({"_ROW_ID": [rows + count], "v": [2]})):
        yield lambda: table.update(set={"v": 1}, where=f"id < {rows}")
    expect(scanned(folder, "v = 1"), rows)


def backfilled_columns(folder: Path, rows: int) -> Steps:
    def fill() -> None:
        table = created(folder, numbered(rows))
        for n in range(60):
            table.backfill(f"c{n}", f"id * {n + 1}")

    apart(fill)
    yield lambda: expect(scanned(folder), rows)


def repeated_strings(folder: Path, rows: int) -> Steps:
    indexes = pa.array(np.zeros(rows, np.int32))
    text = pa.DictionaryArray.from_arrays(indexes, ["x" * LONG_VALUE_BYTES])
    pq.write_table(pa.table({"text": text}), folder / "rows.parquet", store_schema=False)
    yield lambda: created(folder, folder / "rows.parquet")
    expect(scanned(folder, f"length(text) = {LONG_VALUE_BYTES}"), rows)


def shuffled_partitions(folder: Path, partitions: int) -> Steps:
    rows = spread(175 * partitions, partitions)
    options = OPTIONS | {"rowsmith.memory-limit": "64 mb"}
    batches = rows.to_batches(8192)
    yield lambda: rowsmith.write(folder / "table", batches, partition_by="p", options=options)
    expect((scanned(folder), data_files(folder)), (rows.num_rows, partitions))


def csv_commas(folder: Path, commas: int) -> Steps:
    (folder / "rows.csv").write_text("a,b\n1,2\n" + "," * commas + "x\n")

    def refused() -> None:
        with contextlib.suppress(InvalidInputError):
            created(folder, folder / "rows.csv")

    yield refused
    expect((folder / "table" / "schema").exists(), False)


def json_array(folder: Path, items: int) -> Steps:
    (folder / "rows.jsonl").write_text('{"a": [' + "1," * (items - 1) + "1]}\n")
    yield lambda: created(folder, folder / "rows.jsonl")
    expect(len(rowsmith.open(folder / "table").scan().to_arrow()["a"][0]), items)


def hash_index(folder: Path, keys: int) -> Steps:
    table = keyed(folder, numbered(keys))
    yield lambda: table.append({"id": [-1], "v": [1]})
    expect(scanned(folder, "id = -1"), 1)


def wide_upsert(folder: Path, columns: int) -> Steps:
    rows = wide(20, columns)
    table = stored(folder, rows)
    yield lambda: table.upsert(rows, on="id")
    expect(data_files(folder), 1)


def overtaken_compaction(folder: Path, partitions: int) -> Steps:
    rows = spread(partitions, partitions)
    table = stored(folder, rows, "p")
    table.append(rows)
    updates: list[rowsmith.Result] = []

    def overtake(rows: int, written: int) -> None:
        if written and not updates:
            updates.append(table.update(set={"v": 1}, where="true"))

    yield lambda: table.compact(min_files=2, materialize_deletions=True, progress=overtake)
    # The update followed the two appends, and so came before the compaction's commit.
    expect((updates[0].snapshot, scanned(folder, "v = 1")), (3, 2 * partitions))
    expect(table.info()["files"], partitions)


def interleaved_appends(folder: Path, appends: int) -> Steps:
    table = created(folder, spread(2, 2), "p")
    for _ in range(appends - 1):
        table.append(spread(2, 2))
    yield lambda: table.compact(materialize_deletions=True)
    expect((scanned(folder), data_files(folder)), (2 * appends, 2 * appends + 2))


def stopped_backfill(folder: Path, rows: int) -> Steps:
    table, rows_per_commit = created(folder, numbered(rows)), 200
    computed: list[int] = []

    def run(stop_at: int) -> None:
        def copy(given: pa.Table) -> pa.ChunkedArray:
            if len(computed) >= stop_at:
                raise InterruptedError
            computed.extend(given["id"].to_pylist())
            return given["id"]

        with contextlib.suppress(InterruptedError):
            table.backfill("v", copy, read_columns="id", job="j", rows_per_commit=rows_per_commit)

    def stop_and_resume() -> None:
        run(stop_at=rows // 2)
        run(stop_at=2 * rows)

    yield stop_and_resume
    expect(scanned(folder, "v = id"), rows)
    expect(len(computed) <= rows + rows_per_commit, True)


def long_values(folder: Path, rows: int) -> Steps:
    def batches(seed: int) -> Iterator[pa.RecordBatch]:
        random = np.random.default_rng(seed)
        for row in range(rows):
            yield pa.record_batch({"id": [row], "v": [seed], "bytes": [random.bytes(2**20)]})

    table = stored(folder, batches(0))
    yield lambda: table.upsert(batches(1), on="id")
    expect(scanned(folder, "v = 1"), rows)


def long_expression(folder: Path, rows: int) -> Steps:
    table = stored(folder, numbered(rows))
    yield lambda: table.backfill("text", f"lpad(CAST(id AS STRING), {LONG_VALUE_BYTES}, 'xyzzy')")
    expect(scanned(folder, f"length(text) = {LONG_VALUE_BYTES}"), rows)


def one_row_batches(folder: Path, count: int) -> Steps:
    table, rows = stored(folder, numbered(count)), with_value(numbered(count), 1)
    batches = (pa.record_batch({"id": [row], "v": [1]}, rows.schema) for row in range(count))
    yield lambda: table.upsert(batches, on="id")
    expect(scanned(folder, "v = 1"), count)


def wide_rows(folder: Path, columns: int) -> Steps:
    rows = wide(10_000, columns)

    def work() -> None:
        table = created(folder, rows)
        table.upsert(rows.slice(1, 100).set_column(0, "id", pa.array(range(100))), on="id")
        expect(scanned(folder), rows.num_rows)

    yield work


def many_partitions(folder: Path, partitions: int) -> Steps:
    rows = spread(2 * partitions, partitions)
    yield lambda: created(folder, rows, "p").upsert(with_value(rows, 1), on="id")
    expect(scanned(folder, "v = 1"), rows.num_rows)


def many_files(folder: Path, files: int) -> Steps:
    rows, options = numbered(2 * files), OPTIONS | {"target-file-row-num": "2"}

    def work() -> None:
        rowsmith.write(folder / "table", rows, options=options)
        rowsmith.open(folder / "table").delete(range(0, 2 * files, 2))
        expect(scanned(folder), files)

    yield work


SHAPES = {
    "raced-write": Shape(raced_write, 100_000, "rows"),
    "raced-update": Shape(raced_update, 50_000, "rows"),
    "backfilled-columns": Shape(backfilled_columns, 100_000, "rows"),
    "repeated-strings": Shape(repeated_strings, 1_000, "rows"),
    "shuffled-partitions": Shape(shuffled_partitions, 300, "partitions"),
    "csv-commas": Shape(csv_commas, 1_200_000, "commas"),
    "json-array": Shape(json_array, 500_000, "items"),
    "hash-index": Shape(hash_index, 1_000_000, "keys"),
    "wide-upsert": Shape(wide_upsert, 200, "columns"),
    "overtaken-compaction": Shape(overtaken_compaction, 40, "partitions"),
    "interleaved-appends": Shape(interleaved_appends, 20, "appends"),
    "stopped-backfill": Shape(stopped_backfill, 2_000, "rows"),
    "long-values": Shape(long_values, 40, "MiB"),
    "long-expression": Shape(long_expression, 500, "rows"),
    "one-row-batches": Shape(one_row_batches, 5_000, "batches"),
    "wide-rows": Shape(wide_rows, 200, "columns"),
    "many-partitions": Shape(many_partitions, 1_000, "partitions"),
    "many-files": Shape(many_files, 5_000, "files"),
}
