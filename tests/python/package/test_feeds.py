"""Change feeds, and updates by key."""

import random

import pyarrow as pa
import pytest
from kinds import KINDS, rows_in, table_of

import rowsmith

FEED = {"latest_by": "seq", "delete_when": "op = 'D'"}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("memory", ["256 mb", "16 kb"])
def test_shuffled_feeds_end_as_their_changes_would_one_by_one(kind, memory, path):
    chance = random.Random(kind)
    model = {n: (n, "a", 0, f"kept {n}") for n in range(20)}
    first = dict(zip(["id", "site", "n", "note"], zip(*model.values(), strict=True), strict=True))
    table_of(kind, path, first, ["site"])
    table = rowsmith.open(path, options={"rowsmith.memory-limit": memory})
    for _ in range(2):
        feed = [
            {
                "id": chance.randrange(30),
                "site": chance.choice("abc"),
                "n": chance.randrange(99),
                "seq": seq,
                "op": chance.choice("IUUD"),
            }
            for seq in range(400)
        ]
        for change in {change["id"]: change for change in feed}.values():
            *_, note = model.pop(change["id"], [None])
            if change["op"] != "D":
                model[change["id"]] = (change["id"], change["site"], change["n"], note)
        chance.shuffle(feed)
        table.upsert(
            pa.Table.from_pylist(feed).to_batches(64), "id", **FEED, across_partitions=True
        )
        assert rows_in(table) == sorted(model.values(), key=repr)


@pytest.mark.parametrize("kind", KINDS)
def test_a_change_that_is_older_than_its_stored_row_does_nothing(kind, path):
    table = table_of(kind, path, {"id": [1, 2, 3, 4], "seq": [10, 10, 10, None], "op": ["I"] * 4})
    feed = {"id": [1, 2, 3, 3, 4], "seq": ["9", "9", "10", "9", "1"], "op": list("UDUDU")}
    table.upsert(feed, "id", **FEED)
    assert rows_in(table) == [(1, 10, "I"), (2, 10, "I"), (3, 10, "U"), (4, 1, "U")]


def test_a_merge_engine_gets_the_latest_change_of_each_key(path):
    options = {"merge-engine": "partial-update", "partial-update.remove-record-on-delete": True}
    rowsmith.write(
        path, {"id": [1, 2], "a": [1, 2], "b": [1, 2]}, primary_key="id", options=options
    )
    table = rowsmith.open(path)
    changes = {"id": [1, 1, 2, 3], "a": [None, 8, 0, 0], "b": [7, 8, 0, 0]}
    table.upsert({**changes, "seq": [2, 1, 1, 1], "op": list("UUDD")}, **FEED)
    assert rows_in(table) == [(1, 1, 7)]


def test_a_feed_that_is_unclear_is_refused(table):
    for feed, words in [
        ({"id": [1, 1], "seq": [1, None], "op": ["U", "U"]}, "`seq`, row 1: it is null"),
        ({"id": [1], "op": ["U"]}, "no column `seq`"),
        ({"id": [1], "seq": [1]}, "no column `op`"),
        ({"id": [1], "seq": [1], "op": ["U"], "lable": ["x"]}, "no column `lable`"),
    ]:
        with pytest.raises(rowsmith.InvalidInputError, match=words):
            table.upsert(feed, "id", **FEED)
    table.upsert({"id": [1], "seq": [1], "op": ["U"], "n": [5]}, "id", **FEED, add_columns=True)
    assert (table.schema.names, len(table.history())) == (["id", "label", "n"], 2)


def test_an_update_that_was_planned_before_its_row_moved_is_not_lost_in_silence(path):
    table = table_of("row ids", path, {"id": [1, 2], "site": ["a", "a"], "n": [0, 0]}, ["site"])
    planned = table.with_plan(table.plan())
    result = table.upsert({"id": [1], "site": ["b"]}, "id", across_partitions=True)
    assert (result.inserted, result.deleted) == (1, 1)
    with pytest.raises(rowsmith.ConflictError):
        planned.update({"_ROW_ID": [0], "n": [5]})


def test_an_upsert_says_once_that_it_matches_within_partitions(path, caplog):
    table = table_of("row ids", path, {"id": [1], "site": ["a"]}, ["site"])
    table.upsert({"id": [1], "site": ["a"]}, ["id", "site"])
    table.upsert({"id": [1], "site": ["a"]}, "id", across_partitions=True)
    assert caplog.messages == []
    for site in "bc":
        table.upsert({"id": [1], "site": [site]}, "id")
    (said,) = caplog.messages
    assert "within each partition" in said and table.count() == 3


def test_an_upsert_within_partitions_asks_for_their_column(path):
    table = table_of("row ids", path, {"id": [1], "site": ["a"], "n": [0]}, ["site"])
    with pytest.raises(rowsmith.InvalidInputError, match="`site`; add it, or upsert across"):
        table.upsert({"id": [1], "n": [5]}, "id")
    assert table.upsert({"id": [1], "n": [5]}, "id", across_partitions=True).updated == 1


@pytest.mark.parametrize("kind", KINDS)
def test_an_update_by_key_finds_rows_in_any_partition_and_adds_none(kind, path, caplog):
    table = table_of(kind, path, {"id": [1, 2], "site": ["a", "b"], "n": [0, 0]}, ["site"])
    assert table.update({"id": [2, 9], "n": [5, 5]}, on="id").updated == 1
    assert "1, the first with source.id = 9" in caplog.text
    with pytest.raises(rowsmith.InvalidInputError, match="more than one source row"):
        table.update({"id": [1, 1], "n": [1, 2]}, on="id")
    assert rows_in(table) == [(1, "a", 0), (2, "b", 5)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_write_adds_columns_only_if_it_succeeds(kind, path):
    table = table_of(kind, path, {"id": [1]})
    with pytest.raises(rowsmith.InvalidInputError, match="`id`"):
        table.append({"id": ["x"], "lost": [1]}, add_columns=True)
    table.append([{"id": 2, "a": "x"}], add_columns=True)
    rowsmith.write(path, {"id": [3], "b": [True]}, add_columns=True)
    assert rows_in(table) == [(1, None, None), (2, "x", None), (3, None, True)]


def test_a_record_that_lacks_a_key_is_refused(table):
    with pytest.raises(rowsmith.InvalidInputError, match="record 1 has no `label`"):
        table.upsert([{"id": 0, "label": "owl"}, {"id": 1}], "id")
