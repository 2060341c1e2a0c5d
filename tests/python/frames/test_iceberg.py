"""PyIceberg reads the Iceberg metadata after each kind of commit."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
from manual import run_examples
from pyiceberg.table import StaticTable

import rowsmith
from rowsmith import SchemaChange
from rowsmith.schema.data_types import AtomicType

ICEBERG = {"metadata.iceberg.storage": "table-location"}


def iceberg(path):
    version = (path / "metadata/version-hint.text").read_text()
    return StaticTable.from_metadata(str(path / f"metadata/v{version}.metadata.json"))


def rows(scan):
    return sorted(scan.to_arrow().to_pylist(), key=lambda row: row["id"])


def ids(scan):
    return [row["id"] for row in rows(scan)]


def test_it_reads_the_same_rows_after_each_kind_of_commit(path):
    def some(*ids, part="a"):
        return {
            "id": pa.array(ids, pa.int32()),
            "the part": [part] * len(ids),
            "home": [{"zip": id} for id in ids],
        }

    rowsmith.write(path, some(1, 2), partition_by=["the part"], options=ICEBERG)
    table = rowsmith.open(path)
    steps = [
        ("append", lambda: table.append(some(3, 4))),
        ("append", lambda: table.append(some(5, 6, part="b/c"))),
        ("overwrite", lambda: table.update(set={"id": 7}, where="id = 1")),
        ("overwrite", lambda: table.delete(where="id = 3")),
        ("overwrite", lambda: table.append(some(8, part="b/c"), overwrite=True)),
        ("replace", lambda: table.compact(min_files=2)),
        ("overwrite", lambda: table.restore(3)),
        ("overwrite", lambda: table.alter(SchemaChange.rename_column(["home", "zip"], "code"))),
        ("overwrite", lambda: table.alter(SchemaChange.add_column("note", AtomicType("STRING")))),
        ("overwrite", lambda: table.alter(SchemaChange.update_column_type("id", long))),
        ("append", lambda: table.append({"id": [2**40], "the part": ["a"], "note": ["new"]})),
    ]
    long = AtomicType("BIGINT")
    for operation, step in steps:
        step()
        theirs = iceberg(path)
        assert rows(theirs.scan()) == rows(table.scan())
        assert theirs.current_snapshot().summary.operation.value == operation

    assert ids(theirs.scan(snapshot_id=2)) == [1, 2, 3, 4]
    assert len(list(theirs.scan(row_filter="id = 3").plan_files())) == 1
    assert ids(theirs.scan(row_filter="\"the part\" = 'b/c'")) == [5, 6]
    table.create_tag("early", 1)
    assert iceberg(path).snapshot_by_name("early").snapshot_id == 1
    table.delete_tag("early")
    assert iceberg(path).snapshot_by_name("early") is None
    table.truncate()
    assert ids(iceberg(path).scan()) == []


def test_it_finds_each_type_of_value_by_its_bounds_and_partitions(path):
    moment = dt.datetime(2026, 1, 2, 3, 4, 5, 6000)
    columns = {
        "id": (pa.int16(), [1, 2], "1"),
        "flag": (pa.bool_(), [False, True], "false"),
        "day": (pa.date32(), [moment.date(), None], "'2026-01-02'"),
        "big": (pa.int64(), [-(2**40), 0], str(-(2**40))),
        "single": (pa.float32(), [0.5, 1.5], "0.5"),
        "wide": (pa.float64(), [0.1, 0.2], "0.1"),
        "money": (pa.decimal128(20, 2), [Decimal("-1.25"), Decimal(3)], "-1.25"),
        "text": (pa.string(), ["é" * 20, "z"], f"'{'é' * 20}'"),
        "at": (pa.timestamp("ms"), [moment, dt.datetime(1969, 1, 1)], f"'{moment.isoformat()}'"),
        "tags": (pa.list_(pa.list_(pa.string())), [[["a"]], None], None),
        "marks": (pa.map_(pa.string(), pa.list_(pa.int32())), [[("a", [1])], []], None),
    }
    data = pa.table({name: pa.array(values, of) for name, (of, values, _) in columns.items()})
    rowsmith.write(path, data, partition_by=["flag", "day"], options=ICEBERG)
    theirs = iceberg(path)
    assert rows(theirs.scan()) == data.to_pylist()
    for name, (_, _, first) in columns.items():
        if first is not None:
            scan = theirs.scan(row_filter=f"{name} = {first}")
            assert (ids(scan), len(list(scan.plan_files()))) == ([1], 1), name
    assert ids(theirs.scan(row_filter="day IS NULL")) == [2]


def test_it_sees_a_primary_key_table_as_its_last_full_compaction_left_it(path):
    options = {**ICEBERG, "bucket": "2"}
    rowsmith.write(path, {"id": [1, 2, 3], "n": [0, 0, 0]}, primary_key=["id"], options=options)
    table = rowsmith.open(path)
    assert rows(iceberg(path).scan()) == []
    table.compact()
    compacted = rows(table.scan())
    table.append({"id": [1, 4], "n": [1, 1]})
    table.delete(where="id = 2")
    assert rows(iceberg(path).scan()) == compacted
    table.compact()
    assert rows(iceberg(path).scan()) == [{"id": 1, "n": 1}, {"id": 3, "n": 0}, {"id": 4, "n": 1}]


def test_the_examples_in_the_manual_run(warehouse):
    run_examples("docs/iceberg.md", warehouse)
