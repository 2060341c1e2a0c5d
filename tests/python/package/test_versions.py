import datetime

import pytest
from manual import run_examples

import rowsmith


def test_the_examples_in_the_manual_run(warehouse):
    run_examples("docs/versions.md", warehouse)


def test_every_reading_of_a_diff_gives_the_same_rows(table):
    table.delete([0])
    diff = table.diff(1, columns=["_ROW_ID", "label"])
    table.delete([1])
    expected = [{"_ROW_ID": 0, "label": "cat", "_CHANGE": "delete"}]
    assert [diff.to_arrow().to_pylist() for _ in range(2)] == [expected] * 2


def test_a_conflict_says_where_it_is(table):
    first = table.update({"_ROW_ID": [1], "label": ["dog"]})
    table.update({"_ROW_ID": [1], "label": ["wolf"]})
    with pytest.raises(rowsmith.DivergedError) as raised:
        table.revert(first.snapshot)
    error = raised.value
    assert (error.columns, error.row_ids, error.rows) == (["label"], [1], ["_ROW_ID = 1"])
    assert isinstance(error, rowsmith.ConflictError)


def test_a_moment_is_a_datetime_or_its_text(table):
    (written,) = table.history()
    then = datetime.datetime.fromtimestamp(0, datetime.timezone.utc)
    then += datetime.timedelta(milliseconds=written.time_millis)
    table.delete([0])
    for moment in (then, then.isoformat(), then.astimezone().replace(tzinfo=None)):
        assert table.scan(as_of=moment).to_arrow().num_rows == 3
        assert table.take([0], as_of=moment)["label"].to_pylist() == ["cat"]
    with pytest.raises(rowsmith.NotFoundError, match="no snapshot as of"):
        table.scan(as_of=then - datetime.timedelta(milliseconds=1))
    with pytest.raises(rowsmith.InvalidInputError, match="without a snapshot"):
        table.scan(as_of=then, snapshot=1)


def test_every_change_takes_a_message(path):
    rows = {"id": [1], "label": ["cat"]}
    rowsmith.write(path, rows, message="write")
    table = rowsmith.open(path)
    table.append({"id": [2]}, message="append")
    table.update(set={"label": "dog"}, where="id = 2", message="update")
    table.upsert({"id": [3]}, "id", message="upsert")
    statement = "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN DELETE"
    table.merge(rows, statement, message="merge")
    table.backfill("n", "id + 1", message="backfill")
    table.delete(where="id = 3", message="delete")
    table.compact(min_files=2, message="compact")
    table.truncate(message="truncate")
    table.restore(1, message="restore")
    names = "write append update upsert merge backfill delete compact truncate restore"
    assert [snapshot.message for snapshot in reversed(table.history())] == names.split()
    assert "rowsmith.message" not in table.info()["schema"]["options"]


def test_a_write_takes_its_message_as_an_option_too(path):
    rowsmith.write(path, {"id": [1]}, options={"rowsmith.message": "first"})
    table = rowsmith.open(path)
    assert table.history()[0].message == "first"
    assert "rowsmith.message" not in table.info()["schema"]["options"]


def test_options_name_a_snapshot_or_a_tag_and_not_both(table, path):
    table.create_tag("first")
    both = rowsmith.open(path, options={"scan.snapshot-id": 1, "scan.tag-name": "first"})
    with pytest.raises(rowsmith.InvalidInputError, match="set only one"):
        both.count()
