"""Changes by condition and key, backfills, plans and conflicts, as Python offers them."""

import asyncio
import datetime
import functools
import inspect
import logging
import pickle
import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import rowsmith
from rowsmith import WhenMatched, WhenNotMatched, WhenNotMatchedBySource, lit, sql


def columns(table, *names):
    return table.scan(names or None).to_arrow().to_pydict()


def test_update_and_delete_by_condition(table):
    result = table.update(set={"label": "id + 1", "id": sql("id + 10")}, where="id = 1")
    assert (result.rows, result.updated, result.inserted) == (1, 1, 0)
    table.update(set={"label": lambda rows: pc.utf8_upper(rows["label"])}, read_columns="label")
    table.update(set={"id": pa.array([7, 8])}, where="id < 5")
    assert table.delete(where="label LIKE 'S%'").deleted == 1
    assert columns(table) == {"id": [7, 11], "label": ["CAT", "ID + 1"]}
    for wrong in [
        lambda: table.update(),
        lambda: table.update({"_ROW_ID": [0], "id": [1]}, where="id = 7"),
        lambda: table.update(set={"id": 1}, read_columns="id"),
        lambda: table.update(set={"id": lambda rows: 1}),
        lambda: table.delete(),
        lambda: table.delete([0], where="id = 7"),
    ]:
        with pytest.raises(rowsmith.InvalidInputError):
            wrong()


def test_a_dry_run_counts_and_stores_nothing(table, path):
    table.append({"id": [3]})
    table.build_index("id")
    files, row = sorted(path.parent.rglob("*")), {"id": [1], "label": ["dog"]}
    for result, rows in [
        (rowsmith.write(path.with_name("new"), row, dry_run=True), 1),
        (table.append(row, dry_run=True), 1),
        (table.update({"_ROW_ID": [1], "label": ["dog"]}, dry_run=True), 1),
        (table.update(set={"label": "x"}, dry_run=True), 4),
        (table.delete([0, 1], dry_run=True), 2),
        (table.delete(where="id > 0", dry_run=True), 3),
        (table.upsert(row, "id", dry_run=True), 1),
        (table.merge(row, on="id", when_matched=[WhenMatched.delete()], dry_run=True), 1),
        (table.backfill("n", "id + 1", dry_run=True), 4),
        (table.build_index("label", dry_run=True), 4),
        (table.drop_index("id", dry_run=True), 4),
    ]:
        assert (result.rows, result.snapshot) == (rows, None)
    assert table.compact(min_files=2, dry_run=True).files_removed == 2
    assert table.truncate(dry_run=True).snapshot is None
    assert sorted(path.parent.rglob("*")) == files


def test_a_matrix_is_a_column_of_vectors(table):
    matrix = np.full((3, 2), 0.1)
    table.backfill("v", lambda rows: matrix, type="VECTOR<FLOAT, 2>")
    table.append({"id": [3], "v": matrix[:1].astype(np.float32)})
    assert columns(table, "v") == {"v": [[float(np.float32(0.1))] * 2] * 4}
    with pytest.raises(rowsmith.InvalidInputError, match="cast it to 32-bit floats"):
        table.append({"v": matrix})


def test_a_slip_is_answered_with_what_to_do(table):
    merge = functools.partial(table.merge, {"id": [0]}, on="id")
    for slip, words in [
        (lambda: table.restore("good"), "tag='good'"),
        (lambda: table.delete(2), "a list of values"),
        (lambda: table.append([{"id": 1}, {}]), "give None for a null"),
        (lambda: table.search("label", [[1.0, 2.0]]), "one flat list"),
        (lambda: merge(when_matched=[WhenNotMatched("*")]), "a list of `WhenMatched`"),
        (lambda: merge(when_not_matched=WhenNotMatched("*")), "a list of `WhenNotMatched`"),
    ]:
        with pytest.raises(rowsmith.InvalidInputError, match=words):
            slip()
    assert list(inspect.signature(rowsmith.write).parameters)[:2] == ["path", "data"]
    assert "creating it if it is missing" in rowsmith.write.__doc__


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Python 3.10 has no notes")
def test_a_note_on_an_error_says_what_was_likely_meant(table):
    with pytest.raises(rowsmith.InvalidInputError, match=r"give sql\('id \+ 1'\)"):
        table.update(set={"label": "id", "id": "id + 1"})
    with pytest.raises(KeyError, match="`read_columns` names more"):
        table.update(set={"id": lambda rows: rows["label"]})


def test_what_a_change_does_on_the_side_is_logged(table, caplog):
    table.build_index("id")
    assert caplog.record_tuples == []
    table.update(set={"id": 7}, where="id = 0")
    [(logger, level, words)] = caplog.record_tuples
    assert (logger, level) == ("rowsmith", logging.WARNING)
    assert words.startswith("1 of the index files had old values")


def test_constants_of_any_type_are_set(path):
    row = {"day": datetime.date(2026, 1, 2), "tags": ["a"], "point": {"x": 1.5}, "raw": b"\xff"}
    rowsmith.write(path, pa.Table.from_pylist([row]).take(pa.array([None], pa.int8())))
    rowsmith.open(path).update(set=row)
    assert rowsmith.open(path).scan().to_arrow().to_pylist() == [row]


def test_upsert_and_merge(table, path):
    result = table.upsert({"id": [1, 3], "label": ["dog", "owl"]}, "id")
    assert (result.updated, result.inserted) == (1, 1)
    rowsmith.write(path.with_name("other"), {"key": [0, 1, 4], "size": [5, None, 6]})
    result = table.merge(
        rowsmith.open(path.with_name("other")),
        on={"id": "key"},
        when_matched=[WhenMatched.delete("s.size IS NULL"), WhenMatched.update("*")],
        when_not_matched=[WhenNotMatched({"label": lit("s.new"), "size": "s.size"})],
        when_not_matched_by_source=[WhenNotMatchedBySource.update({"size": sql("t.id * 10")})],
        add_columns=True,
    )
    assert (result.inserted, result.updated, result.deleted, result.snapshot) == (1, 3, 1, 3)
    table.merge(table, on="_ROW_ID", when_matched=[WhenMatched.update({"id": "s.size"})])
    assert columns(table, "id", "label") == {
        "id": [5, 20, 30, 6],
        "label": ["cat", "spam", "owl", "s.new"],
    }


def test_a_backfill_resumes_after_its_function_raised(table):
    table.append({"id": [3], "label": ["last"]})
    table.delete([1])
    seen = []

    def embed(rows):
        if rows["id"][0].as_py() == 3 and not seen.count("failed"):
            seen.append("failed")
            raise MemoryError
        seen.extend(rows["_ROW_ID"].to_pylist())
        return {"e": [[n, 0.5] for n in rows["id"].to_pylist()], "n": rows["id"]}

    types = {"e": "VECTOR<FLOAT, 2>", "n": pa.int8()}
    how = {"read_columns": "id", "type": types, "job": "embed", "rows_per_commit": 1}
    with pytest.raises(MemoryError):
        table.backfill(["e", "n"], embed, batch_rows=1, **how)
    assert table.backfill(["e", "n"], embed, **how).rows == 1
    assert seen == [0, 2, "failed", 3]
    assert columns(table, "e", "n") == {"e": [[0, 0.5], [2, 0.5], [3, 0.5]], "n": [0, 2, 3]}
    assert table.schema.field("e").type == pa.list_(pa.float32(), 2)


def test_compaction_and_reading_on_from_a_position(table):
    first = table.scan()
    table.save_position("reader", first.snapshot)
    table.append({"id": [3]})
    table.delete([0])
    done = table.compact(min_files=2)
    assert (done.files_removed, done.files_added, done.snapshot) == (2, 1, 4)
    later = table.scan("id", after=table.position("reader"))
    assert (later.to_arrow()["id"].to_pylist(), later.snapshot) == ([3], 4)
    assert table.scan(after=4).to_arrow().num_rows == 0
    assert table.compact(materialize_deletions=True).rows_removed == 1


def test_a_stream_read_follows_new_snapshots_across_restarts(table, paimon_table):
    builder = paimon_table.new_stream_read_builder().with_consumer_id("c").with_poll_interval_ms(1)

    def ids(plan):
        return builder.new_read().to_arrow(plan.splits())["id"].to_pylist()

    scan = builder.new_streaming_scan()
    assert ids(next(scan.stream_sync())) == [0, 1, 2]
    assert scan.plan().splits() == []
    table.append({"id": [3]})
    assert ids(scan.plan()) == [3]
    # Nobody asked for the plan after it, so that one may not have been processed.
    assert ids(asyncio.run(anext(builder.new_streaming_scan().stream()))) == [3]


def test_a_compaction_says_how_to_join_files_whose_row_ids_interleave(tmp_path):
    for n in range(2):
        rowsmith.write(tmp_path / "t", {"n": [n, n], "p": ["a", "b"]}, partition_by="p")
    table = rowsmith.open(tmp_path / "t")
    assert "materialize_deletions=True" in str(table.compact(min_files=2))
    done = table.compact(min_files=2, materialize_deletions=True)
    assert (done.files_removed, done.files_added) == (4, 2)
    assert "materialize_deletions" not in str(done)


def test_plans_and_conflicts_pickle_with_their_fields(table, paimon_table):
    table.append({"id": [3]})
    plan = pickle.loads(pickle.dumps(table.plan()))
    assert (plan.snapshot, plan.groups) == (2, [range(3), range(3, 4)])
    assert plan.route([3, 0]).to_pylist() == [1, 0]
    planned = pickle.loads(pickle.dumps(table.with_plan(plan.split()[0])))
    builder = paimon_table.new_batch_write_builder()
    update = builder.new_update().with_plan(plan)
    staged = update.update_by_arrow_with_row_id(pa.table({"_ROW_ID": [0], "label": ["x"]}))

    def conflict(of, change):
        with pytest.raises(of) as caught:
            change()
        return pickle.loads(pickle.dumps(caught.value))

    table.update(set={"label": "dog"}, where="id = 1")
    assert update.check(staged) == [range(3)]
    assert planned.take([1])["label"].to_pylist() == ["dgo"]
    error = conflict(
        rowsmith.LogicalConflictError, lambda: planned.update({"_ROW_ID": [1], "label": ["y"]})
    )
    assert (error.snapshot, error.columns, error.row_ids) == (3, ["label"], [1])
    assert error.user == table.history(1)[0].commit_user
    table.truncate()
    error = conflict(rowsmith.LayoutConflictError, lambda: builder.new_commit().commit(staged))
    assert (error.file, error.bucket) == (staged[0].new_files[0].file_name, 0)
    assert (error.partition, error.planned, error.current) == ("", range(3), None)
    table.alter(rowsmith.SchemaChange.drop_column("label"))
    assert conflict(rowsmith.SchemaChangedError, lambda: update.check(staged)).column == "label"
