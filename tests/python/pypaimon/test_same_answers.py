"""System tables, shards, blobs and variants, against what PyPaimon gives."""

import datetime
import decimal
import importlib
import json
import uuid

import pyarrow as pa
import pytest
from either_package import contents, created, opened, read, write

import rowsmith
from rowsmith.data import variant_get, variant_set
from rowsmith.data.generic_variant import GenericVariant

PACKAGES = ["rowsmith", "pypaimon"]
BY_ROW_ID = {"row-tracking.enabled": "true", "data-evolution.enabled": "true"}
ROWS = pa.table({"id": range(9), "day": list("aaabbbaaa")})
# PyPaimon leaves these out, rounds them, or spells them in a way of its own.
OUR_OWN = {
    "files": """file_path file_source creation_time null_value_counts min_value_stats
        max_value_stats""",
    "partitions": "total_buckets last_update_time",
    "buckets": "last_update_time",
    "branches": "create_time",
    "schemas": "fields options",
}


@pytest.mark.parametrize("keys", [[], ["id", "day"]])
def test_system_tables_have_pypaimons_columns_and_values(keys, warehouse):
    options = {"bucket": "2"} if keys else BY_ROW_ID
    definition = {"partition_keys": ["day"], "primary_keys": keys, "options": options}
    table = created("pypaimon", warehouse, ROWS.schema, **definition)
    for _ in range(2):
        write(table.new_batch_write_builder(), ROWS)
    table.create_tag("brief", 1, time_retained="1 d")
    table.branch_manager().create_branch("work", "brief")
    rowsmith.open(table.table_path).save_position("reader", 1)
    names = "snapshots tags branches consumers schemas options files partitions buckets manifests"
    for name in names.split():
        tables = [opened(package, warehouse, f"db.t${name}") for package in PACKAGES]
        ours, theirs = (read(each.new_read_builder()) for each in tables)
        assert ours.schema.names == theirs.schema.names and ours.schema.types == theirs.schema.types
        assert tables[0].primary_keys() == tables[1].primary_keys()
        compared = [each.drop_columns(OUR_OWN.get(name, "").split()) for each in (ours, theirs)]
        ours, theirs = (sorted(map(repr, each.to_pylist())) for each in compared)
        assert ours and ours == theirs, name


@pytest.mark.parametrize("options", [{}, BY_ROW_ID])
def test_shards_have_pypaimons_rows(options, warehouse):
    table = created("pypaimon", warehouse, ROWS.schema, options=options)
    for start in [0, 4]:
        write(table.new_batch_write_builder(), ROWS.slice(start))
    ours, theirs = (opened(package, warehouse).new_read_builder() for package in PACKAGES)
    for index in range(4):
        shards = [read(b, b.new_scan().with_shard(index, 4)).to_pydict() for b in (ours, theirs)]
        assert shards[0] == shards[1]


@pytest.mark.parametrize("writer", PACKAGES)
def test_each_reads_the_others_arrays_and_maps_of_blobs(writer, warehouse):
    keys = {
        pa.string(): "é",
        pa.int16(): -300,
        pa.bool_(): True,
        pa.date32(): datetime.date(1969, 1, 1),
        pa.decimal128(5, 2): decimal.Decimal("-1.50"),
        pa.decimal128(30, 2): decimal.Decimal("-1.50"),
    }
    columns = {
        "id": pa.array([0, 1, 2]),
        "a": pa.array([[b"x" * 200, None, b""], None, []], pa.list_(pa.large_binary())),
    }
    for number, (of, key) in enumerate(keys.items()):
        maps = [[(key, b"y")], [(key, None)], None]
        columns[f"m{number}"] = pa.array(maps, pa.map_(of, pa.large_binary()))
    rows = pa.table(columns)
    write(
        created(writer, warehouse, rows.schema, options=BY_ROW_ID).new_batch_write_builder(), rows
    )
    for package in PACKAGES:
        assert contents(opened(package, warehouse)) == rows.to_pydict()


def test_pypaimon_reads_a_blob_update_of_several_files(warehouse, path):
    rows = pa.table({"id": range(6), "b": pa.array([b"-"] * 6, pa.large_binary())})
    options = BY_ROW_ID | {"blob.target-file-size": "200 b"}
    write(
        created("rowsmith", warehouse, rows.schema, options=options).new_batch_write_builder(), rows
    )
    rowsmith.open(path).update({"_ROW_ID": [1, 3, 4], "b": [b"x" * 200] * 3})
    assert len(list(path.rglob("*.blob"))) == 4
    assert b"".join(b[:1] for b in contents(opened("pypaimon", warehouse))["b"]) == b"-x-xx-"


def test_each_decodes_the_others_variants():
    theirs = importlib.import_module("pypaimon.data.generic_variant").GenericVariant
    moment = datetime.datetime(1960, 1, 2, 3, 4, 5, 6)
    value = {
        "numbers": [
            0,
            -129,
            2**31,
            -(2**63),
            0.1,
            decimal.Decimal("-12.340"),
            decimal.Decimal(10**30),
        ],
        "texts": ["", "é" * 40, b"\0", uuid.UUID(int=7)],
        "times": [moment.date(), moment, moment.replace(tzinfo=datetime.timezone.utc)],
        "large": [{f"key {n}": None for n in range(300)}, [True] * 300, {}, []],
    }
    for writer in [GenericVariant, theirs]:
        written = writer.from_python(value)
        for reader in [GenericVariant, theirs]:
            assert reader(written.value(), written.metadata()).to_python() == value
    written = GenericVariant.from_python(value)
    with pytest.raises(rowsmith.InvalidInputError, match="damaged"):
        GenericVariant(written.value()[:-1], written.metadata()).to_python()


def test_paths_in_variants_give_pypaimons_results(path):
    values = [{"v": {"y": 1.5}, "tags": ["a"]}, {"v": {}, "tags": ["b", "c"]}]
    column = GenericVariant.to_arrow_array([*map(GenericVariant.from_python, values), None])
    rowsmith.write(path, {"doc": column})
    rowsmith.open(path).append({"doc": [GenericVariant.from_python(values[0])]})
    column = rowsmith.open(path).scan().to_arrow()["doc"]
    results = []
    for package in PACKAGES:
        data = importlib.import_module(f"{package}.data")
        found = data.variant_get(column, {"$.v.y": pa.float64(), "$['tags'][1]": pa.string()})
        changed = data.variant_replace(column, "$.v.y", pa.scalar(-1.0))
        changed = data.variant_set(changed, "$.n", pa.array([1, None, 3, 4]))
        cells = [c and GenericVariant.from_arrow_struct(c).to_python() for c in changed.to_pylist()]
        results.append(
            json.dumps([[each.to_pylist() for each in found.values()], cells], sort_keys=True)
        )
    assert results[0] == results[1]
    with pytest.raises(TypeError, match="not of type string"):
        variant_get(column, "$.v.y", pa.string())
    with pytest.raises(ValueError, match="could be set in"):
        variant_set(column, "$.no.such", pa.scalar(1))
