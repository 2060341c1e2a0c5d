"""Counting, looking at and batching a table's rows."""

import pickle
import random
import sys
import types
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pytest
from kinds import KINDS, table_of

import rowsmith


@pytest.mark.parametrize("kind", ["row ids", "keys"])
def test_a_count_is_that_of_the_scan(kind, path):
    chance = random.Random(kind)
    scores = [None, float("nan"), 0.5, 2.0]

    def rows(ids):
        labels = [chance.choice([None, "a" * 20, "a" * 20 + "b"]) for _ in ids]
        score = pa.array([chance.choice(scores) for _ in ids], pa.float64())
        return {"id": ids, "day": [n % 2 for n in ids], "label": labels, "score": score}

    table = table_of(kind, path, rows(list(range(12))), ["day"])
    conditions = [None, "day = 1", "day + 1 = 2", "id >= 0", "id < 12", "id <> 13", "score < 3"]
    conditions += ["score > 0", "label IS NULL", f"label > '{'a' * 20}'", "id NOT IN (3, 14)"]
    table.upsert(rows([3, 12, 13, 15]), on=["id", "day"])
    steps = [
        lambda: table.delete(where="id IN (2, 15)"),
        lambda: table.compact(min_files=2),
    ]
    for step in steps:
        step()
        for where in conditions:
            assert table.count(where) == table.scan("id", where=where).to_arrow().num_rows, where
    assert table.count(snapshot=1) == 12


@pytest.mark.parametrize("kind", KINDS)
def test_a_count_that_metadata_tells_reads_no_data_file(kind, tmp_path):
    table = table_of(kind, tmp_path / "t", {"id": range(6), "day": [0, 1] * 3}, ["day"])
    table.delete(where="id = 1")
    table.compact()
    for file in table.files():
        Path(file["location"]).unlink()
    assert [table.count(where) for where in (None, "day = 1", "id < 9", "id > 9")] == [5, 2, 5, 0]


def test_text_and_html_show_values_as_text(path):
    name = "<b>$x$"
    rowsmith.write(path, {name: ["<script>\x1b[2J"] * 12, "v": [[0.5] * 99] * 12})
    table = rowsmith.open(path)
    for shown in (table, table.scan()):
        assert name in str(shown) and "\x1b" not in str(shown)
        assert "&lt;b&gt;$x$" in shown._repr_html_() and "<script" not in shown._repr_html_()
    assert str(table).endswith("12 rows")
    assert repr(table.scan()).endswith("The first 10 rows")
    assert str(table.delete([0])).startswith("Committed snapshot 2\nrows  ")
    assert (table.head().num_rows, table.head(2, "v").column_names) == (5, ["v"])


def test_a_history_is_a_list_that_shows_as_a_grid(table):
    table.delete([0, 2], message="<i>spam")
    history = table.history()
    assert history == list(history) == pickle.loads(pickle.dumps(history))
    title, _, _, newest, _ = str(history).splitlines()
    snapshot, _, _, *others = newest.split()
    assert (title, snapshot) == ("History of 2 snapshots", "2")
    assert others == ["0", "0", "2", "1", "<i>spam"]
    assert "<td>&lt;i&gt;spam</td>" in history._repr_html_()


def test_a_scan_pickles_with_its_snapshot(table):
    scans = [
        table.scan("id", where="id > 0"),
        table.read_splits(table.splits("id", where="id > 0")),
    ]
    pickled = pickle.dumps(scans)
    table.truncate()
    for scan in pickle.loads(pickled):
        assert (scan.snapshot, scan.to_arrow()["id"].to_pylist()) == (1, [1, 2])
        assert scan.head(1)["id"].to_pylist() == [1]


def ids_in(batches):
    return [n for rows in batches for n in rows["id"].to_pylist()]


@pytest.mark.parametrize("kind", ["row ids", "keys"])
@pytest.mark.parametrize("shards", [1, 3, 7])
def test_shards_give_each_row_once_and_about_equally_many(kind, shards, path):
    table = table_of(kind, path, {"id": range(300)})
    table.append({"id": range(300, 420)})
    table.delete(where="id % 10 = 0")
    parts = [
        table.batches(16, "id", where="id % 7 > 0", shuffle=True, shard=(index, shards))
        for index in range(shards)
    ]
    table.truncate()
    found = [ids_in(pickle.loads(pickle.dumps(part))) for part in parts]
    expected = [n for n in range(420) if n % 10 and n % 7]
    assert sorted(n for ids in found for n in ids) == expected
    assert min(map(len, found)) > 0.7 * len(expected) / shards
    assert {rows.num_rows for rows in list(parts[0])[:-1]} == {16}


def test_a_seed_repeats_an_order_and_a_small_buffer_loses_no_row(path, monkeypatch):
    monkeypatch.setattr("rowsmith._batches._SHUFFLED_BYTES", 1000)
    table = table_of("row ids", path, {"id": range(200), "part": [0, 1, 2, 3, 4] * 40}, ["part"])
    orders = [ids_in(table.batches(7, shuffle=True, seed=seed)) for seed in (1, 1, 2)]
    assert orders[0] == orders[1] != orders[2]
    assert sorted(orders[2]) == list(range(200))
    assert ids_in(table.batches(7)) == table.scan().to_arrow()["id"].to_pylist()
    with pytest.raises(rowsmith.InvalidInputError, match="shard"):
        table.batches(7, shard=(2, 2))


def test_the_workers_of_a_loader_share_a_shard(path, monkeypatch):
    """With a stand-in for the two names of PyTorch that matter."""

    class IterableDataset(Iterable):
        pass

    torch = types.SimpleNamespace(IterableDataset=IterableDataset, get_worker_info=lambda: None)
    monkeypatch.setitem(sys.modules, "torch.utils.data", torch)
    batches = table_of("row ids", path, {"id": range(100)}).batches(8, shard=(1, 2))
    assert isinstance(batches, IterableDataset)
    whole, parts = ids_in(batches), []
    for worker in range(3):
        torch.get_worker_info = lambda id=worker: types.SimpleNamespace(id=id, num_workers=3)
        parts += ids_in(batches)
    assert sorted(parts) == whole
