"""Scans as splits, in the one-call API and in PyPaimon's read builder."""

import pickle

import pytest

import rowsmith
from rowsmith.read.plan import Split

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
