"""What results and the history count."""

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
