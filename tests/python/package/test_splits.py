"""Scans as splits, in the one-call API and in PyPaimon's read builder."""

import pickle

import pytest

import rowsmith
from rowsmith.read.plan import Split
from rowsmith.schema.data_types import AtomicType

ROWS = {"id": [1, 2, 3, 4], "day": ["mon", "mon", "tue", "wed"]}


@pytest.fixture(params=[(), ("id", "day")], ids=["row ids", "keys"])
def days(request, warehouse):
    rowsmith.write(warehouse / "db.db/days", ROWS, partition_by="day", primary_key=request.param)
    return rowsmith.CatalogFactory.create({"warehouse": str(warehouse)}).get_table("db.days")


def test_a_split_keeps_its_columns_filter_and_snapshot_through_a_pickle(days, warehouse):
    table = rowsmith.open(warehouse / "db.db/days")
    splits = pickle.loads(pickle.dumps(table.splits("id", where="id > 1 AND day <> 'wed'")))
    table.truncate()
    rows = [table.read_splits(split).to_arrow().to_pydict() for split in splits]
    assert sorted(rows, key=str) == [{"id": [2]}, {"id": [3]}]
    assert sorted((split.snapshot, split.stored_rows) for split in splits) == [(1, 1), (1, 2)]
    assert table.read_splits(splits).to_arrow().num_rows == 2


def test_the_read_builder_plans_a_split_for_each_partition_that_can_match(days):
    builder = days.new_read_builder().with_projection(["id"])
    splits = pickle.loads(pickle.dumps(builder.new_scan().plan().splits()))
    read = builder.new_read()
    assert sorted(read.to_arrow([split])["id"].to_pylist() for split in splits) == [
        [1, 2],
        [3],
        [4],
    ]
    assert sum(split.row_count for split in splits) == 4

    builder.with_filter(builder.new_predicate_builder().equal("day", "tue"))
    (only,) = builder.new_scan().plan().splits()
    assert builder.new_read().to_arrow([only]).to_pydict() == {"id": [3]}
    assert builder.new_read().to_arrow(splits).to_pydict() == {"id": [3]}
    assert days.new_read_builder().new_read().to_arrow([only]).column_names == ["id", "day"]
    assert read.to_arrow([Split(1)]).num_rows == 4


def test_another_builder_reads_the_planned_files_with_its_own_filter_and_schema(warehouse):
    for name, key in [("plain", ()), ("keyed", "id")]:
        rows = {"id": [0, 1, 2], "v": [0, 1, 2]}
        rowsmith.write(warehouse / "db.db" / name, rows, primary_key=key)
        catalog = rowsmith.CatalogFactory.create({"warehouse": str(warehouse)})
        table = catalog.get_table(f"db.{name}")
        where = table.new_read_builder().new_predicate_builder()

        def plan(column, table=table, where=where):
            builder = table.new_read_builder().with_filter(where.equal(column, 1))
            return builder.new_scan().plan().splits()

        def ids(builder, splits):
            return builder.new_read().to_arrow(splits)["id"].to_pylist()

        splits = plan("v")
        assert ids(table.new_read_builder(), splits) == [0, 1, 2]
        assert ids(table.new_read_builder().with_filter(where.equal("v", 2)), splits) == [2]
        assert ids(table.new_read_builder(), plan("id")) == ([1] if key else [0, 1, 2])

        added = rowsmith.SchemaChange.add_column("z", AtomicType("INT"))
        catalog.alter_table(f"db.{name}", [added])
        later = catalog.get_table(f"db.{name}").new_read_builder().with_projection(["z"])
        assert later.new_read().to_arrow(splits).to_pydict() == {"z": [None] * 3}
