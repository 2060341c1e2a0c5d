"""Ctrl-C, the GIL and forks."""

import itertools
import multiprocessing
import os
import signal
import threading

import pyarrow as pa
import pytest

import rowsmith


def in_child(work):
    """What `work` returns or raises in a forked child. A hang fails the test."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def report():
        try:
            theirs.send(work())
        except Exception as error:
            theirs.send(error)

    child = context.Process(target=report, daemon=True)
    child.start()
    try:
        assert ours.poll(60), "the child hangs"
        return ours.recv()
    finally:
        child.kill()
        child.join()


class Exported:
    """Rows that Rust pulls through the C interface, running no Python code."""

    def __init__(self, rows):
        self.__arrow_c_stream__ = rows.__arrow_c_stream__


def test_ctrl_c_from_another_thread_stops_a_long_write_and_commits_nothing(table, path, ctrl_c):
    batch = pa.record_batch({"label": [f"{n:0100}" for n in range(50_000)]})
    hundreds_of_gigabytes = pa.Table.from_batches(itertools.repeat(batch, 50_000))
    before = sorted(path.rglob("*"))
    writing, returned = threading.Event(), threading.Event()

    def interrupt():
        # This thread runs only if the write lets go of the GIL.
        while not returned.wait(0.01):
            if sorted(path.rglob("*")) != before:
                writing.set()
                return os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        try:
            table.append(Exported(hundreds_of_gigabytes))
        finally:
            returned.set()
    assert writing.is_set()
    assert len(table.history()) == 1
    assert [each for each in path.rglob("*.parquet") if each not in before] == []


def test_ctrl_c_after_the_commit_leaves_the_result_and_a_warning(path, ctrl_c, caplog):
    sums = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}
    options = {**sums, "deletion-vectors.enabled": "true", "bucket": 1}
    rows = {"k": range(200_000), "n": [1] * 200_000}
    rowsmith.write(path, {"k": [0], "n": [1]}, primary_key="k", options=options)
    table = rowsmith.open(path)
    committed = path / f"snapshot/snapshot-{table.history()[0].id + 1}"
    interrupts = []

    def interrupt_the_compaction(*_):
        if committed.exists() and not interrupts:
            interrupts.append(True)
            raise KeyboardInterrupt

    result = table.append(rows, progress=interrupt_the_compaction)
    assert (result.inserted, result.awaits_compaction, interrupts) == (200_000, True, [True])
    assert "committed before this could stop it: KeyboardInterrupt" in caplog.text
    table.compact()
    assert table.scan("n", where="k = 0").to_arrow()["n"].to_pylist() == [2]


def test_a_child_works_and_the_parent_goes_on(table):
    scan = table.scan()
    table.append({"id": [3]})
    assert in_child(lambda: table.append({"id": [4]}).snapshot) == 3
    assert in_child(lambda: rowsmith.open(table.location).delete([0]).snapshot) == 4
    assert in_child(lambda: scan.to_arrow()["id"].to_pylist()) == [0, 1, 2]
    assert in_child(lambda: table.scan().to_arrow()["id"].to_pylist()) == [1, 2, 3, 4]
    assert table.append({"id": [5]}).snapshot == 5


def test_live_objects_refuse_a_child_and_still_serve_the_parent(paimon_table, table):
    builder = paimon_table.copy({"parquet.block.size": "1"}).new_batch_write_builder()
    held = {"writer": builder.new_write()}
    held["writer"].write_arrow(pa.table({"id": range(10, 20)}))
    updater, batches = builder.new_update().new_update_by_row_id(), iter(table.scan())
    calls = [
        lambda: held["writer"].write_arrow(pa.table({"id": [9]})),
        lambda: held["writer"].prepare_commit(),
        lambda: held["writer"].abort(),
        lambda: updater.update_columns(pa.table({"_ROW_ID": [0], "id": [9]}), ["id"]),
        lambda: next(batches),
    ]
    for call in calls:
        assert isinstance(in_child(call), rowsmith.ForkSafetyError)
    assert in_child(held.clear) is None

    builder.new_commit().commit(held["writer"].prepare_commit())
    assert table.info()["rows"] == 13


@pytest.mark.parametrize("as_cause", [True, False])
def test_a_fork_error_behind_a_permission_error_comes_first(table, as_cause):
    def batches():
        yield pa.record_batch({"id": [9]})
        try:
            raise rowsmith.ForkSafetyError("inherited")
        except rowsmith.ForkSafetyError as error:
            raise PermissionError("no token") from (error if as_cause else None)

    with pytest.raises(rowsmith.ForkSafetyError, match="inherited"):
        table.append(batches())
    assert len(table.history()) == 1
