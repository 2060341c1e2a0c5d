"""Indexes, searches and maintenance, in one call each."""

import datetime

import numpy as np
import pytest

import rowsmith
from rowsmith.schema.data_types import AtomicType
from rowsmith.schema.schema_change import SchemaChange


def labels(table, **where):
    return table.scan(**where).to_arrow()["label"].to_pylist()


def test_an_index_follows_a_backfilled_column_and_its_updates(table):
    table.backfill("v", lambda rows: np.eye(3, dtype=np.float32)[rows["id"]], read_columns="id")
    built = table.build_index("v", metric="l2")
    assert (built.files, built.rows, table.build_index("v").snapshot) == (1, 3, None)
    table.update({"_ROW_ID": [0], "v": [[0, 9, 0]]})
    for _ in range(2):
        best = table.search("v", np.array([0, 8, 0]), limit=2, columns="label")
        assert best.column_names == ["label", "_SCORE"]
        assert best["label"].to_pylist() == ["cat", "dgo"]
        assert best["_SCORE"][0].as_py() == 1 / (1 + 1)
        table.build_index("v")
    assert table.search("v", [0, 8, 0], where="id = 2")["label"].to_pylist() == ["spam"]
    assert table.drop_index("v").files == 1
    with pytest.raises(rowsmith.InvalidInputError, match="not finite"):
        table.search("v", [0, float("nan"), 0])


def test_words_and_queries_are_searched(table):
    table.build_index("label", "full-text")
    for query in ["spam", {"match": {"query": "spam"}}]:
        assert table.search("label", query)["id"].to_pylist() == [2]
    table.drop_index("label")
    table.build_index("label")
    assert "full-text" in str(table.info()["indexes"])


def test_a_tag_outlasts_expiry_and_undoes_a_change(table):
    assert table.create_tag("good").id == table.tags()["good"].id == 1
    table.append({"id": [9], "label": ["bad"]}, overwrite=True)
    would = table.expire(keep_at_most=1, dry_run=True)
    assert (would.snapshots, len(table.history())) == (1, 2)
    assert table.expire(keep_at_most=1) == would
    assert table.restore(tag="good", dry_run=True).snapshot is None
    assert table.restore(tag="good").snapshot == 3
    table.delete_tag("good")
    assert labels(table) == ["cat", "dgo", "spam"]
    with pytest.raises(rowsmith.InvalidInputError, match="either"):
        table.restore()


def test_cleaning_takes_only_old_orphans(table, path):
    orphan = path / "bucket-0/data-stray-0.parquet"
    orphan.write_bytes(b"12345")
    assert table.clean().files == 0
    with pytest.raises(rowsmith.InvalidInputError, match="not a duration"):
        table.clean(older_than="7")
    freed = table.clean(older_than=datetime.timedelta(0))
    assert (freed.files, freed.bytes, orphan.exists()) == (1, 5, False)
    assert len(labels(table)) == 3


def test_a_refused_change_of_type_names_its_cause(path):
    rowsmith.write(path, {"id": [1]}, primary_key="id")
    with pytest.raises(rowsmith.InvalidInputError, match="another type"):
        rowsmith.open(path).alter(SchemaChange.update_column_type("id", AtomicType("STRING")))
    with pytest.raises(TypeError, match="AtomicType"):
        SchemaChange.add_column("n", "INT")
