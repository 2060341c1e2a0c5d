"""Primary-key and bucketed tables, written by one package and read or continued by the other."""

import importlib
import pickle

import pyarrow as pa
import pytest
from either_package import contents, opened, write

import rowsmith
from rowsmith.table.row.generic_row import GenericRow
from rowsmith.table.row.row_kind import RowKind
from rowsmith.write.postpone_bucket import PostponeBucketPlan, PostponeBucketPlanner


def rows(ids, label):
    return pa.table({"id": list(ids), "label": [label] * len(ids)})


def create(warehouse, options, data=None, partition_keys=()):
    catalog = rowsmith.CatalogFactory.create({"warehouse": str(warehouse)})
    catalog.create_database("db", True)
    schema = (data or rows([0], "")).schema
    keys = [*partition_keys, "id"]
    described = rowsmith.Schema.from_pyarrow_schema(schema, partition_keys, keys, options)
    catalog.create_table("db.t", described, False)
    return catalog.get_table("db.t")


@pytest.mark.parametrize(
    "options",
    [
        {"bucket": 5},
        {"bucket": -1, "dynamic-bucket.target-row-num": 30},
        {"bucket": -2, "postpone.target-row-num-per-bucket": 30},
        {"bucket": 2, "deletion-vectors.enabled": True},
        {"bucket": 2, "changelog-producer": "input", "file.format": "orc"},
    ],
    ids=str,
)
def test_pypaimon_reads_what_we_write_change_and_compact(path, warehouse, options):
    rowsmith.write(path, rows(range(100), "a"), primary_key="id", options=options)
    table = rowsmith.open(path)
    assert table.upsert(rows(range(90, 110), "b")).inserted == 10
    assert table.delete(keys={"id": [0, 1, 500]}).deleted == 2
    table.delete(where="label = 'a' AND id >= 50")
    expected = pa.concat_tables([rows(range(2, 50), "a"), rows(range(90, 110), "b")]).to_pydict()
    assert contents(opened("pypaimon", warehouse)) == expected
    table.compact()
    assert contents(opened("pypaimon", warehouse)) == expected


@pytest.mark.parametrize("bucket", [3, -1])
def test_both_packages_take_turns_on_the_same_keys(warehouse, bucket):
    create(warehouse, {"bucket": bucket, "dynamic-bucket.target-row-num": 7})
    for turn, package in enumerate(["rowsmith", "pypaimon", "rowsmith", "pypaimon"]):
        data = rows(range(20 + 5 * turn, 0, -1), str(turn))
        write(opened(package, warehouse).new_batch_write_builder(), data)
        for reader in ("rowsmith", "pypaimon"):
            assert contents(opened(reader, warehouse)) == data.sort_by("id").to_pydict()


def test_we_give_pypaimons_pending_rows_their_buckets(path, warehouse):
    create(warehouse, {"bucket": -2})
    for package, label in [("pypaimon", "a"), ("rowsmith", "b")]:
        write(opened(package, warehouse).new_batch_write_builder(), rows([1, ord(label)], label))
    assert rowsmith.open(path).info()["hidden_rows"] == 4
    rowsmith.open(path).compact()
    assert contents(opened("pypaimon", warehouse)) == {"id": [1, 97, 98], "label": ["b", "a", "b"]}


def test_a_stream_writes_rows_with_kinds_and_frames(warehouse, executor):
    table = create(warehouse, {"bucket": 2}).copy({"rowsmith.executor": executor})
    builder = table.new_stream_write_builder()
    writer, committer = builder.new_write(), builder.new_commit()
    writer.write_pandas(rows([1, 2], "a").to_pandas())
    first = writer.prepare_commit(1)
    writer.write_row(GenericRow([1, None], table.fields, RowKind.DELETE))
    writer.write_row(GenericRow([2, "b"], table.fields))
    second = writer.prepare_commit(2)
    committer.commit(first, 1)
    committer.commit(second, 2)
    assert contents(opened("pypaimon", warehouse)) == {"id": [2], "label": ["b"]}
    writer.write_pandas(rows([2, 3], "c").to_pandas().assign(_VALUE_KIND=[3, 0]))
    committer.commit(writer.prepare_commit(3), 3)
    assert contents(opened("pypaimon", warehouse)) == {"id": [3], "label": ["c"]}


def test_a_bucket_plan_goes_by_position_and_by_javas_arithmetic(warehouse):
    data = pa.table({"id": range(53), "total_buckets": ["a"] * 50 + ["b"] * 3})
    options = {"bucket": -2, "postpone.target-row-num-per-bucket": 10}
    table = create(warehouse, options, data, ["total_buckets"])
    planner = PostponeBucketPlanner(table)
    plan = pickle.loads(pickle.dumps(planner.plan(planner.input_partition_stats(data))))
    assert plan.as_dict() == {("a",): 8, ("b",): 1}
    assert PostponeBucketPlan.from_arrow(plan.to_arrow(table)).as_dict() == plan.as_dict()
    told = PostponeBucketPlanner(table, {("a",): 3}, {("b",): 20})
    assert told.plan(told.input_partition_stats(data)).as_dict() == {("a",): 3, ("b",): 4}

    write(table.new_postpone_fixed_bucket_write_builder().with_bucket_plan(plan), data)
    builder = table.new_postpone_fixed_bucket_write_builder()
    assert builder.resolve_bucket_plan().as_dict() == plan.as_dict()
    assert builder.overwrite().resolve_bucket_plan().as_dict() == {}
    theirs = importlib.import_module("pypaimon.write.postpone_bucket").PostponeBucketPlanner
    assert theirs(opened("pypaimon", warehouse)).current_plan().as_dict() == plan.as_dict()
    assert contents(opened("pypaimon", warehouse)) == data.to_pydict()
