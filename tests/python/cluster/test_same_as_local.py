"""Each function leaves the table that its local form does."""

import shutil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import servers

import rowsmith
from rowsmith import WhenMatched, WhenNotMatched

SMALL_GROUPS = {"target-file-row-num": "10"}
ROWS = pa.table({"id": range(60), "label": [f"l{n % 7}" for n in range(60)], "n": [0] * 60})
SOURCE = pa.table({"id": [59, 3, 70, 31, 71], "label": list("abcde"), "n": [1, 2, 3, 4, 5]})
MERGE = {
    "on": ["id"],
    "when_matched": [WhenMatched.delete("s.n = 4"), WhenMatched.update({"n": "s.n"})],
    "when_not_matched": [WhenNotMatched("*")],
}


def rows_of(table):
    return table.scan().to_arrow().sort_by("id").to_pylist()


def in_blocks(ray, rows, size=2):
    return ray.data.from_arrow([rows.slice(at, size) for at in range(0, len(rows), size)])


def gathered(dataset):
    return sorted(dataset.take_all(), key=lambda row: row["id"])


def run_every_function(ray, on_ray, options, local):
    """On `db.t` in the catalog of `options`, and likewise on the table `local`."""
    rowsmith.write("db.t", ROWS[:0], options=options | SMALL_GROUPS)
    table = rowsmith.open("db.t", options=options)

    def assert_same():
        assert rows_of(table) == rows_of(local)

    written = on_ray.write_paimon(in_blocks(ray, ROWS, 25), "db.t", options)
    assert (written.row_count, written.snapshot_id) == (local.append(ROWS).rows, 1)
    assert_same()

    fixes = pa.table({"_ROW_ID": [58, 0, 25, 26], "label": list("wxyz")})
    done = on_ray.update_by_row_id("db.t", in_blocks(ray, fixes), options, update_cols=["label"])
    assert done == {"num_updated": local.update(fixes).updated}
    gone = on_ray.delete_by_row_id("db.t", pa.table({"_ROW_ID": [1, 44]}), options)
    assert gone.deleted == local.delete([1, 44]).deleted
    assert_same()

    ids, columns = [58, 2, 25, 2], ["id", "label"]
    taken = on_ray.read_by_row_id("db.t", pa.table({"_ROW_ID": ids}), options, projection=columns)
    assert gathered(taken) == local.take([2, 25, 58], [*columns, "_ROW_ID"]).to_pylist()
    read = on_ray.read_paimon("db.t", options, filter="label = 'l1'", projection=columns)
    assert gathered(read) == local.scan(columns, where="label = 'l1'").to_arrow().to_pylist()

    counts = on_ray.merge_into("db.t", in_blocks(ray, SOURCE), options, **MERGE)
    assert (counts["num_matched"], counts["num_inserted"]) == (3, 2)
    local.merge(SOURCE, **MERGE)
    assert_same()

    repeated = pa.table({"id": [5, 80, 70, 5, 80], "n": [1, 2, 3, 4, 5]})
    ours = on_ray.upsert("db.t", in_blocks(ray, repeated), options, on="id")
    theirs = local.upsert(repeated, "id")
    assert (ours.updated, ours.inserted) == (theirs.updated, theirs.inserted)
    assert_same()

    plus_id = [WhenMatched.update({"n": lambda rows: pc.add(rows["n"], rows["id"])}, "s.id > 50")]
    itself = {"on": ["_ROW_ID"], "when_matched": plus_id, "read_columns": ["n", "id"]}
    on_ray.merge_into("db.t", "db.t", options, **itself)
    local.update(set={"n": rowsmith.sql("n + id")}, where="id > 50")
    assert_same()

    def embed(rows):
        return np.stack([rows["id"].to_numpy(), np.ones(len(rows))], 1).astype(np.float32)

    filled = on_ray.backfill("db.t", "v", embed, options, read_columns="id", rows_per_commit=20)
    assert filled.rows == local.backfill("v", embed, read_columns="id").rows
    assert table.schema == local.schema
    assert_same()

    for column, how in [("v", {"metric": "l2"}), ("label", {})]:
        built = on_ray.build_index("db.t", column, options, **how)
        assert built.files == local.build_index(column, **how).files > 0
    nearest = [t.search("v", [20.2, 1], limit=3, columns="id") for t in (table, local)]
    assert nearest[0] == nearest[1]
    assert nearest[0]["id"].to_pylist() == [20, 21, 19]
    assert table.verify() == []


@pytest.fixture
def local(warehouse):
    rowsmith.write(warehouse / "db.db/local", ROWS[:0], options=SMALL_GROUPS)
    return rowsmith.open(warehouse / "db.db/local")


def test_on_a_file_system(ray, on_ray, catalog, local):
    run_every_function(ray, on_ray, catalog, local)


@pytest.mark.s3
def test_on_minio_behind_the_rest_catalog(ray, on_ray, s3, local):
    with servers.serving(s3.directory, s3.options) as rest:
        rowsmith.CatalogFactory.create(rest.options).create_database("db", False)
        run_every_function(ray, on_ray, rest.options | s3.options, local)


@pytest.mark.parametrize("bucket", ["3", "-1", "-2"])
def test_primary_key_tables(ray, on_ray, catalog, path, bucket):
    rowsmith.write(path, ROWS[:0], primary_key="id", options={"bucket": bucket})
    for rows in (ROWS, SOURCE):
        on_ray.write_paimon(in_blocks(ray, rows, 25), "db.t", catalog)
    newest = {row["id"]: row for row in ROWS.to_pylist() + SOURCE.to_pylist()}
    assert rows_of(rowsmith.open(path)) == [row for _, row in sorted(newest.items())]
    assert gathered(on_ray.read_paimon("db.t", catalog)) == rows_of(rowsmith.open(path))
    on_ray.write_paimon(SOURCE, "db.t", catalog, overwrite=True)
    assert rows_of(rowsmith.open(path)) == SOURCE.sort_by("id").to_pylist()


@pytest.mark.parametrize(
    "options",
    [
        {"bucket": "3", "deletion-vectors.enabled": "true"},
        {"bucket": "-1", "dynamic-bucket.target-row-num": "8"},
        {"bucket": "-2", "postpone.target-row-num-per-bucket": "2"},
        {
            "bucket": "3",
            "merge-engine": "aggregation",
            "fields.n.aggregate-function": "sum",
            "aggregation.remove-record-on-delete": "true",
        },
    ],
    ids=["fixed", "dynamic", "postponed", "sums"],
)
def test_changes_of_primary_key_tables(ray, on_ray, warehouse, options):
    def parted(rows):
        return rows.append_column("p", pa.array([id // 35 for id in rows["id"].to_pylist()]))

    # Few rows, so that some postponed buckets are empty. Partition 2 is new.
    first = parted(ROWS.take([3, 4, 5, 31, 58, 59]))
    tables = [warehouse / "db.db/t", warehouse / "db.db/local"]
    for each in tables:
        rowsmith.write(each, first, primary_key=["id", "p"], partition_by="p", options=options)
    table, local = map(rowsmith.open, tables)
    catalog = {"warehouse": str(warehouse)}

    merge = MERGE | {"on": {"id": "source_id", "p": "p"}}
    source = parted(SOURCE).rename_columns(["source_id", "label", "n", "p"])
    counts = on_ray.merge_into("db.t", in_blocks(ray, source, 3), catalog, **merge)
    assert (counts["num_matched"], counts["num_inserted"]) == (3, 2)
    local.merge(source, **merge)
    assert rows_of(table) == rows_of(local)

    repeated = parted(pa.table({"id": [5, *range(6, 20), 70, 5], "n": range(17)}))
    ours = on_ray.upsert("db.t", in_blocks(ray, repeated, 9), catalog, on="id")
    theirs = local.upsert(repeated, "id")
    assert (ours.updated, ours.inserted) == (theirs.updated, theirs.inserted)

    by_label = {"on": ["label"], "when_matched": [WhenMatched.update({"n": "s.n"})]}
    labels = pa.table({"label": ["l3", "l4"], "n": [30, 40]})
    assert on_ray.merge_into("db.t", labels, catalog, **by_label)["num_matched"] == 3
    local.merge(labels, **by_label)
    assert rows_of(table) == rows_of(local)
    assert table.verify() == []


@pytest.mark.parametrize(("vectors", "tracking"), [("false", "true"), ("true", "false")])
def test_append_tables(ray, on_ray, catalog, path, local, vectors, tracking):
    options = {"data-evolution.enabled": "false", "row-tracking.enabled": tracking}
    options["deletion-vectors.enabled"] = vectors
    rowsmith.write(path, ROWS, options=options | SMALL_GROUPS)
    local.append(ROWS)

    counts = on_ray.merge_into("db.t", in_blocks(ray, SOURCE), catalog, **MERGE)
    assert (counts["num_matched"], counts["num_inserted"]) == (3, 2)
    local.merge(SOURCE, **MERGE)
    repeated = pa.table({"id": [5, 80, 70, 5, 80], "n": [1, 2, 3, 4, 5]})
    on_ray.upsert("db.t", in_blocks(ray, repeated), catalog, on="id")
    local.upsert(repeated, "id")
    assert rows_of(rowsmith.open(path)) == rows_of(local)

    for where in ("id < 30", None):
        job = {"where": where, "job": "add", "rows_per_commit": 20}
        done = on_ray.backfill("db.t", "n", "n + id", catalog, **job)
        assert done.rows == local.backfill("n", "n + id", **job).rows > 0
    assert rows_of(rowsmith.open(path)) == rows_of(local)


def test_four_tasks_send_rows_for_one_bucket(ray, on_ray, catalog, path):
    """`verify` checks the sequence numbers."""
    rows = pa.table({"id": [1, 10, 1, 11, 1, 12, 1, 13], "at": [3, 0, 4, 0, 1, 0, 2, 0]})
    options = {"bucket": "1", "sequence.field": "at"}
    rowsmith.write(path, rows[:0], primary_key="id", options=options)
    on_ray.write_paimon(in_blocks(ray, rows), "db.t", catalog)
    assert len(list(path.glob("bucket-0/*.parquet"))) == 1
    assert rows_of(rowsmith.open(path))[0] == {"id": 1, "at": 4}
    on_ray.write_paimon(pa.table({"id": [1], "at": [5]}), "db.t", catalog)
    assert rows_of(rowsmith.open(path))[0] == {"id": 1, "at": 5}


def test_empty_datasets_read_no_data_and_add_no_snapshot(ray, on_ray, catalog, tmp_path_factory):
    path = tmp_path_factory.mktemp("empty") / "t"
    rowsmith.write(path, ROWS, options=SMALL_GROUPS)
    for file in path.glob("bucket-0/*"):
        file.unlink()
    target, ids = str(path), pa.table({"_ROW_ID": [0], "label": ["x"]})
    options = {"rowsmith.executor": catalog["rowsmith.executor"]}
    for emptied in (lambda t: t[:0], lambda t: ray.data.from_arrow(t).filter(lambda _: False)):
        no_rows, no_ids = emptied(ROWS), emptied(ids)
        assert on_ray.write_paimon(no_rows, target, options) is None
        done = on_ray.update_by_row_id(target, no_ids, options, update_cols=["label"])
        assert done == {"num_updated": 0}
        assert on_ray.delete_by_row_id(target, no_ids, options).rows == 0
        assert on_ray.upsert(target, no_rows, options, on="id").rows == 0
        assert not any(on_ray.merge_into(target, no_rows, options, **MERGE).values())
        assert on_ray.read_by_row_id(target, no_ids, options, projection=["id"]).count() == 0
    assert len(rowsmith.open(path).history()) == 1


def test_ranges_are_whole_groups(on_ray, warehouse, path):
    rowsmith.write(path, ROWS, options=SMALL_GROUPS)
    runs, options = [], {"warehouse": str(warehouse)}
    on_ray.process_row_id_ranges("db.t", options, rows_per_commit=35, processor=runs.append)
    assert [[each.from_ for each in run] for run in runs] == [[0, 10, 20, 30], [40, 50]]
    assert runs[-1][-1] == on_ray.Range(50, 59)


def test_catalog_options_that_name_a_branch_or_snapshot_hold(ray, on_ray, path, warehouse):
    rowsmith.write(path, ROWS[:2])
    shutil.copytree(path / "schema", path / "branch/branch-dev/schema")
    options = {"warehouse": str(warehouse)}
    on_ray.write_paimon(in_blocks(ray, SOURCE), "db.t", options | {"branch": "dev"})
    assert len(rows_of(rowsmith.open(path, branch="dev"))) == len(SOURCE)
    assert rowsmith.write(path, SOURCE).snapshot == 2
    assert on_ray.read_paimon("db.t", options | {"scan.snapshot-id": 1}).count() == 2
