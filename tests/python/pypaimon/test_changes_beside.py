"""Changes by condition and key: the same jobs on both packages, and both on one table."""

import importlib

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from either_package import contents, opened

import rowsmith

ROWS = pa.table({"id": [0, 1, 2], "label": ["cat", "dgo", "spam"], "n": [0, 0, 0]})


def change(table, stage):
    builder = table.new_batch_write_builder()
    builder.new_commit().commit(stage(builder.new_update()))


def shard(update):
    update.with_read_projection(["id"])
    updater = update.with_update_type(["n"]).new_shard_updator(0, 1)
    for batch in updater.arrow_reader():
        updater.update_by_arrow_batch(pa.record_batch({"n": pc.multiply(batch["id"], 3)}))
    return updater.prepare_commit()


def jobs(package):
    merging = importlib.import_module(f"{package}.table.data_evolution_merge_into")
    row = importlib.import_module(f"{package}.table.row.generic_row").GenericRow
    source = pa.table({"id": [1, 3], "label": ["dog", "owl"], "n": [1, 1]})

    def above(update, id):
        return update.new_predicate_builder().greater_than("id", id)

    return [
        shard,
        lambda u: u.upsert_by_arrow_with_key(source, ["id"]),
        lambda u: u.with_update_type(["n"]).upsert_by_arrow_with_key(ROWS, ["id"]),
        lambda u: u.upsert_by_key([row([4, "eel", 4], u.table.fields)], ["id"]),
        lambda u: u.update_by_predicate(above(u, 2), {"label": "big", "n": pa.array([8, 9])}),
        lambda u: u.update_by_predicate(None, {"n": lambda t: pc.add(t["n"], 1)}, ["n"]),
        lambda u: u.delete_by_predicate(above(u, 3)),
        lambda u: u.merge_into(
            pa.table({"key": [0, 7], "name": ["kit", "new"]}),
            on={"id": "key"},
            when_matched=[merging.WhenMatched.update({"label": "s.name", "n": 5})],
            when_not_matched=[merging.WhenNotMatched({"label": merging.lit("s.x")})],
        ),
    ]


def test_the_same_jobs_give_the_same_rows(tmp_path):
    for name in ("ours", "theirs"):
        rowsmith.write(tmp_path / "db.db" / name, ROWS)
    ours, theirs = (
        opened("rowsmith", tmp_path, "db.ours"),
        opened("pypaimon", tmp_path, "db.theirs"),
    )
    for our_job, their_job in zip(jobs("rowsmith"), jobs("pypaimon"), strict=True):
        change(ours, our_job)
        change(theirs, their_job)
        assert contents(opened("pypaimon", tmp_path, "db.ours")) == contents(theirs)


def test_stream_forms_commit_under_their_identifier(table, paimon_table):
    builder = paimon_table.new_stream_write_builder()
    update, commit = builder.new_update(), builder.new_commit()
    first = update.new_predicate_builder().equal("id", 0)
    commit.commit(update.upsert_by_arrow_with_key(pa.table({"id": [3]}), ["id"], 1), 1)
    commit.commit(update.update_by_predicate(None, {"label": "x"}, 2), 2)
    commit.commit(update.delete_by_predicate(first, 3), 3)
    clauses = {"when_matched": [rowsmith.WhenMatched.delete()], "commit_identifier": 4}
    commit.commit(update.merge_into(pa.table({"id": [1]}), on=["id"], **clauses), 4)
    assert contents(paimon_table) == {"id": [2, 3], "label": ["x", "x"]}
    assert [each.commit_identifier for each in table.history(4)] == [4, 3, 2, 1]


def test_an_update_is_carried_over_pypaimons_unless_they_share_a_cell(table, warehouse):
    planned = table.with_plan(table.plan())
    fix = pa.table({"_ROW_ID": [1], "label": ["dog"]})
    change(opened("pypaimon", warehouse), lambda u: u.update_by_arrow_with_row_id(fix))
    change(opened("pypaimon", warehouse), lambda u: u.delete_by_row_id([2]))
    planned.update({"_ROW_ID": [0, 2], "label": ["kit", "gone"]})
    with pytest.raises(rowsmith.LogicalConflictError, match="snapshot 2"):
        planned.update(fix)
    assert contents(opened("pypaimon", warehouse)) == {"id": [0, 1], "label": ["kit", "dog"]}


def test_pypaimon_reads_compacted_tables_and_keeps_a_jobs_progress(table, warehouse):
    table.backfill("n", "id + 1", job="count")
    more = pa.table({"id": [3], "label": ["owl"], "n": [0]})
    change(opened("pypaimon", warehouse), lambda u: u.upsert_by_arrow_with_key(more, ["id"]))
    change(opened("pypaimon", warehouse), lambda u: u.delete_by_row_id([0]))
    for materialize in (False, True):
        assert table.compact(min_files=2, materialize_deletions=materialize).files_added == 1
        assert contents(opened("pypaimon", warehouse))["n"] == [2, 3, 0]
    assert table.backfill("n", "id + 1", job="count").rows == 1
    table = opened("pypaimon", warehouse).copy({"read.native.enabled": "true"})
    assert contents(table)["n"] == [2, 3, 4]
