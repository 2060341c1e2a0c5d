"""PyPaimon makes an append table, Rowsmith changes it, and PyPaimon reads a model's rows."""

import pyarrow as pa
import pytest
from either_package import opened

import pypaimon
import rowsmith

SCHEMA = pa.schema({"id": pa.int64(), "label": pa.string(), "n": pa.int64()})
VECTORS = {"deletion-vectors.enabled": "true"}
TRACKING = {"row-tracking.enabled": "true"}
BUCKETS = {"bucket": "3", "bucket-key": "id"}


def made_by_pypaimon(warehouse, options, rows):
    catalog = pypaimon.CatalogFactory.create({"warehouse": str(warehouse)})
    catalog.create_database("db", True)
    catalog.create_table(
        "db.t", pypaimon.Schema.from_pyarrow_schema(SCHEMA, options=options), False
    )
    for half in (rows[::2], rows[1::2]):
        builder = catalog.get_table("db.t").new_batch_write_builder()
        writer = builder.new_write()
        writer.write_arrow(pa.Table.from_pylist(half, SCHEMA))
        builder.new_commit().commit(writer.prepare_commit())
    return rowsmith.open(warehouse / "db.db" / "t")


def read_by_pypaimon(warehouse, name="db.t", label=None):
    builder = opened("pypaimon", warehouse, name).new_read_builder()
    if label is not None:
        builder = builder.with_filter(builder.new_predicate_builder().equal("label", label))
    rows = builder.new_read().to_arrow(builder.new_scan().plan().splits())
    return {row["id"]: row for row in rows.to_pylist()}, rows.num_rows


@pytest.mark.parametrize(
    "options", [{}, VECTORS, BUCKETS, BUCKETS | VECTORS, TRACKING, TRACKING | VECTORS], ids=str
)
def test_pypaimon_reads_every_change(tmp_path, options):
    model = {id: {"id": id, "label": f"l{id % 3}", "n": 0} for id in range(12)}
    table = made_by_pypaimon(tmp_path, options, list(model.values()))

    def check():
        assert read_by_pypaimon(tmp_path) == (model, len(model))

    table.update(set={"label": "x"}, where="id IN (1, 4)")
    model[1]["label"] = model[4]["label"] = "x"
    check()
    assert read_by_pypaimon(tmp_path, label="x") == ({1: model[1], 4: model[4]}, 2)

    table.delete(where="id IN (0, 5)")
    del model[0], model[5]
    check()

    source = [{"id": 4, "label": "y", "n": 1}, {"id": 20, "label": None, "n": 2}]
    table.upsert(source, on="id")
    model |= {row["id"]: row for row in source}
    check()

    table.merge(
        {"id": [2, 3], "n": [None, 7]},
        "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED AND s.n IS NULL THEN DELETE "
        "WHEN MATCHED THEN UPDATE SET n = s.n",
    )
    del model[2]
    model[3]["n"] = 7
    check()

    table.backfill("twice", "id * 2", job="twice")
    for row in model.values():
        row["twice"] = row["id"] * 2
    check()

    for materialize in (False, True):
        table.compact(min_files=2, materialize_deletions=materialize)
        check()
    assert table.backfill("twice", "id * 2", job="twice").rows == 0

    table.clone(tmp_path / "db.db" / "copy", options={"bucket": -1})
    assert read_by_pypaimon(tmp_path, "db.copy") == (model, len(model))
