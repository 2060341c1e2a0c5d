"""What results and the history count."""

import dataclasses
import json
import pickle

import pytest
from kinds import KINDS, table_of

import rowsmith


def test_removed_and_unchanged_rows_are_counted(path):
    rowsmith.write(path, {"id": [1, 2, 3], "n": [0, 0, 0], "p": list("aab")}, partition_by="p")
    table = rowsmith.open(path)
    result = table.upsert({"id": [1, 2], "n": [0, 5], "p": ["a", "a"]}, on="id")
    assert (result.updated, result.unchanged) == (2, 1)
    for dry_run in (True, False):
        result = table.append({"id": [4], "p": ["a"]}, overwrite=True, dry_run=dry_run)
        assert (result.rows, result.deleted, result.partitions) == (1, 2, ("p=a",))
    assert table.truncate().deleted == 2
    assert table.restore(1).inserted == 3
    counts = [list(snapshot.changes.values()) for snapshot in reversed(table.history())]
    assert counts == [[3, 0, 0, 0], [0, 2, 1, 0], [1, 0, 0, 2], [0, 0, 0, 2], [3, 0, 0, 0]]


def lines_of(result):
    return [(row["id"], row["n"], row["_CHANGE"]) for row in result.preview.to_pylist()]


@pytest.mark.parametrize("kind", KINDS)
def test_a_dry_run_shows_its_first_changed_rows(path, kind):
    table = table_of(kind, path, {"id": range(30), "n": [0] * 30})
    merged = table.merge(
        {"id": [1, 2, 40], "n": [5, 6, 7]},
        "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED AND s.n = 6 THEN DELETE "
        "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
        dry_run=True,
    )
    updated = [(1, 0, "update_before"), (1, 5, "update_after")]
    assert sorted(lines_of(merged)) == [*updated, (2, 0, "delete"), (40, 7, "insert")]
    assert "update_after" in str(merged) and "update_after" in merged._repr_html_()
    assert pickle.loads(pickle.dumps(merged)).preview == merged.preview
    assert json.loads(json.dumps(dataclasses.asdict(merged)))["updated"] == 1

    assert table.update(set={"n": 1}, dry_run=True).preview.num_rows == 20
    assert table.update(set={"n": 0}, dry_run=True).preview is None
    assert table.update(set={"n": 5}, where="id = 1").preview is None
    undone = table.revert(table.history()[-2].id, on="id", dry_run=True)
    assert lines_of(undone) == [(1, 5, "update_before"), (1, 0, "update_after")]


def test_a_dry_run_by_row_id_shows_the_ids(table):
    update = table.update({"_ROW_ID": [1], "label": ["dog"]}, dry_run=True).preview
    assert update.select(["_ROW_ID", "label"]).to_pydict() == {
        "_ROW_ID": [1, 1],
        "label": ["dgo", "dog"],
    }
    assert table.delete([2], dry_run=True).preview["label"].to_pylist() == ["spam"]
