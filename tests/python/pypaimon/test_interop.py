"""PyPaimon reads our tables, and we read and change its."""

import datetime
import decimal
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pypaimon
import rowsmith

RUST = dict.fromkeys(
    ["read.native.enabled", "scan.native-plan.enabled", "write.native.enabled"], "true"
)
ROW_CHANGES = dict.fromkeys(
    ["row-tracking.enabled", "data-evolution.enabled", "deletion-vectors.enabled"], "true"
)
MOMENT = datetime.datetime(2026, 3, 4, 5, 6, 7, 890000)
TYPES = {
    "flag": (pa.bool_(), lambda n: n % 3 == 0),
    "tiny": (pa.int8(), lambda n: n % 100 - 50),
    "single": (pa.float32(), lambda n: n / 4),
    "wide": (pa.float64(), lambda n: n / 7),
    "cents": (pa.decimal128(9, 2), lambda n: decimal.Decimal(n) / 4),
    "huge": (pa.decimal128(30, 4), lambda n: decimal.Decimal(-n) * 10**20),
    "label": (pa.string(), lambda n: f"label {n % 5}"),
    "text": (pa.string(), lambda n: f"a text of more than sixteen letters é {n}"),
    "bytes": (pa.binary(), lambda n: n.to_bytes(3, "big")),
    "day": (pa.date32(), lambda n: MOMENT.date() + datetime.timedelta(n)),
    "millis": (pa.timestamp("ms"), lambda n: MOMENT + datetime.timedelta(n)),
    "instant": (
        pa.timestamp("us", "UTC"),
        lambda n: MOMENT.replace(microsecond=n, tzinfo=datetime.timezone.utc),
    ),
    "tags": (pa.list_(pa.string()), lambda n: ["x", None][: n % 3]),
    "lookup": (pa.map_(pa.string(), pa.int64()), lambda n: [("k", n)]),
    "nested": (
        pa.struct({"a": pa.int32(), "b": pa.list_(pa.float64())}),
        lambda n: {"a": n, "b": [n / 2]},
    ),
}


def rows(ids, shift=0):
    """Every seventh row is null."""
    columns = {
        name: pa.array([None if (n + shift) % 7 == 6 else make(n + shift) for n in ids], of)
        for name, (of, make) in TYPES.items()
    }
    return pa.table({"id": pa.array(ids, pa.int64()), **columns})


def their_table(warehouse, options=None):
    return (
        pypaimon.CatalogFactory.create({"warehouse": str(warehouse)})
        .get_table("db.t")
        .copy(options or {})
    )


def their_rows(warehouse, options=None, where=None):
    builder = their_table(warehouse, options).new_read_builder()
    if where:
        builder.with_filter(where(builder.new_predicate_builder()))
    return builder.new_read().to_arrow(builder.new_scan().plan().splits()).sort_by("id").to_pylist()


def they_write(warehouse, data, options, partition_keys=None):
    catalog = pypaimon.CatalogFactory.create({"warehouse": str(warehouse)})
    catalog.create_database("db", True)
    catalog.create_table(
        "db.t",
        pypaimon.Schema.from_pyarrow_schema(data.schema, partition_keys, options=options),
        True,
    )
    builder = catalog.get_table("db.t").new_batch_write_builder()
    writer = builder.new_write()
    writer.write_arrow(data)
    builder.new_commit().commit(writer.prepare_commit())


def change(table, count):
    """Updates and deletes rows of `rows(range(count))`, and returns what should be left."""
    updated, deleted = [0, 6, count // 2, count - 1], [1, count // 2, count - 2]
    new = rows(updated, shift=1000)
    table.delete(deleted[:1])
    table.update(new.rename_columns(["_ROW_ID", *TYPES]))
    table.delete(deleted[1:])
    left = {row["id"]: row for row in rows(range(count)).to_pylist() + new.to_pylist()}
    return [row for id, row in left.items() if id not in deleted]


@pytest.fixture
def rust_reader_only(monkeypatch):
    """PyPaimon falls back to its Python reader without a word, which would prove nothing."""
    from pypaimon.read import split_read

    monkeypatch.setattr(
        split_read.SplitRead, "__init__", lambda *_, **__: pytest.fail("PyPaimon read in Python")
    )


@pytest.mark.parametrize("wide", [False, True])
def test_their_rust_reader_reads_what_we_spliced(warehouse, path, executor, wide, rust_reader_only):
    small = {
        "parquet.page.row.count.limit": 50,
        "target-file-row-num": 700,
        "deletion-vectors.bitmap64": wide,
    }
    rowsmith.write(path, rows(range(1000)), options=small, executor=executor)
    expected = change(rowsmith.open(path, executor=executor), 1000)
    assert their_rows(warehouse, RUST) == expected
    found = their_rows(warehouse, RUST, lambda where: where.greater_than("wide", 200.0))
    assert found == [row for row in expected if (row["wide"] or 0) > 200]


@pytest.mark.parametrize("format", ["parquet", "orc", "avro"])
def test_their_python_reader_reads_each_format(warehouse, path, format):
    rowsmith.write(path, rows(range(300)), options={"file.format": format})
    assert change(rowsmith.open(path), 300) == their_rows(warehouse)


def test_they_find_our_partitions_and_change_our_table(warehouse, path, rust_reader_only):
    data = pa.table(
        {
            "id": range(6),
            "p": ["a/b", "x:y", "50%", "a b", "é", None],
            "day": [MOMENT.date()] * 6,
            "v": [0] * 6,
        }
    )
    rowsmith.write(path, data, partition_by=["p", "day"])
    assert their_rows(warehouse, RUST) == data.to_pylist()
    builder = their_table(warehouse, RUST).new_batch_write_builder()
    builder.new_commit().commit(
        builder.new_update().update_by_arrow_with_row_id(pa.table({"_ROW_ID": [2], "v": [9]}))
    )
    assert rowsmith.open(path).scan("v").to_arrow()["v"].to_pylist() == [0, 0, 9, 0, 0, 0]


@pytest.mark.parametrize(
    "backend",
    [{}, RUST, {"file.format": "orc"}, {"file.format": "avro"}],
    ids=["python", "rust", "orc", "avro"],
)
def test_we_read_and_change_their_tables(tmp_path, backend, monkeypatch):
    if backend.get("file.format") == "avro":
        # PyPaimon cannot write a map, or a null in a list, to Avro.
        monkeypatch.delitem(TYPES, "lookup")
        monkeypatch.delitem(TYPES, "tags")
    for ids in [range(200), range(200, 300)]:
        they_write(tmp_path, rows(ids), ROW_CHANGES | backend)
    table = rowsmith.open(tmp_path / "db.db/t")
    assert table.scan().to_arrow().to_pylist() == rows(range(300)).to_pylist()
    expected = change(table, 300)
    assert table.scan().to_arrow().to_pylist() == their_rows(tmp_path) == expected
    assert [finding for finding in table.verify() if finding["severity"] == "fault"] == []


def test_an_overwrite_replaces_partitions_that_they_encode_otherwise(tmp_path):
    data = pa.table(
        {"id": [0, 1], "p": pa.array([None, decimal.Decimal("-1.28")], pa.decimal128(20, 2))}
    )
    they_write(tmp_path, data, {}, ["p"])
    rowsmith.write(tmp_path / "db.db/t", data, overwrite=True)
    assert rowsmith.open(tmp_path / "db.db/t").scan().to_arrow() == data


def test_a_filter_allows_for_their_bounds_without_nanoseconds(tmp_path):
    they_write(
        tmp_path,
        pa.table({"at": pa.array([2500], pa.timestamp("ns"))}),
        {"metadata.stats-mode": "full"},
    )
    assert (
        rowsmith.open(tmp_path / "db.db/t")
        .scan(where="at = '1970-01-01 00:00:00.0000025'")
        .to_arrow()
        .num_rows
        == 1
    )


def test_their_orc_times_before_1970_are_refused_not_misread(tmp_path):
    they_write(
        tmp_path,
        pa.table({"at": pa.array([-1_500_000_001], pa.timestamp("ns"))}),
        {"file.format": "orc"},
    )
    with pytest.raises(rowsmith.UnsupportedError, match="column `at`"):
        rowsmith.open(tmp_path / "db.db/t").scan().to_arrow()


def test_the_command_line_job_ends_with_their_reader(
    warehouse, path, tmp_path_factory, rust_reader_only
):
    def run(*args, text=None):
        subprocess.run(
            [sys.executable, "-m", "rowsmith", args[0], path, *args[1:]],
            input=text,
            text=True,
            check=True,
        )

    spark_file = tmp_path_factory.mktemp("input") / "more.parquet"
    forever = datetime.datetime(9999, 12, 31)
    pq.write_table(
        pa.table({"id": [3], "until": [forever]}),
        spark_file,
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    )
    run("write", text="id,zip,until\n1,007,2026-03-04 05:06:07.89\n2,008,\n")
    run("write", spark_file)
    run("update", "--from", "-", text="_ROW_ID,zip\n2,009\n")
    run("delete", "--row-ids", "1")
    assert their_rows(warehouse, RUST) == [
        {"id": 1, "zip": "007", "until": MOMENT},
        {"id": 3, "zip": "009", "until": forever},
    ]


@pytest.mark.parametrize("ours", [False, True], ids=["their files", "our files"])
@pytest.mark.parametrize("options", [{}, {"deletion-vectors.enabled": "true"}], ids=str)
def test_they_read_an_ordinary_table_that_we_changed(tmp_path, executor, options, ours):
    they_write(tmp_path, rows(range(100)), options | {"parquet.page.row.count.limit": "20"})
    table = rowsmith.open(tmp_path / "db.db/t", executor=executor)
    if ours:
        table.append(rows(range(100, 200)))
    else:
        they_write(tmp_path, rows(range(100, 200)), options)
    source = rows([0, 6, 150, 199, 200], shift=1000)
    table.upsert(source, on="id")
    table.delete(where="id IN (1, 150) OR id BETWEEN 110 AND 145")
    table.update(set={"label": "fixed"}, where="id % 50 = 7")

    left = {row["id"]: row for row in rows(range(200)).to_pylist() + source.to_pylist()}
    for id in (7, 57, 107, 157):
        left[id]["label"] = "fixed"
    expected = [row for id, row in left.items() if id not in (1, 150, *range(110, 146))]
    assert their_rows(tmp_path) == expected
    assert their_rows(tmp_path, RUST) == expected
    found = their_rows(tmp_path, RUST, lambda where: where.equal("label", "fixed"))
    assert [row["id"] for row in found] == [7, 57, 107, 157]
    assert [finding for finding in table.verify() if finding["severity"] == "fault"] == []
