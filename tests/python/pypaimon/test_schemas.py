"""The same changes of a schema on both packages, and the manual's."""

import importlib

import pyarrow as pa
from either_package import contents, opened
from manual import run_examples

import rowsmith

ROWS = pa.table({"id": [1], "home": [{"street": "Elm", "zip": 10}], "items": [[{"n": 2}]]})


def alter(package, warehouse):
    """Alters the table of the package's name, and gives its columns."""
    types = importlib.import_module(f"{package}.schema.data_types")
    changes = importlib.import_module(f"{package}.schema.schema_change")
    change, text = changes.SchemaChange, types.AtomicType("STRING")
    name = f"db.{package}"
    rowsmith.write(warehouse / f"db.db/{package}", ROWS, options={"row-tracking.enabled": "false"})
    catalog = importlib.import_module(package).CatalogFactory.create({"warehouse": str(warehouse)})
    catalog.alter_table(
        name,
        [
            change.add_column(["home", "city"], text, "where", changes.Move.first("city")),
            change.rename_column(["home", "zip"], "code"),
            change.update_column_type(["home", "code"], text),
            change.drop_column(["home", "street"]),
            change.update_column_comment(["home", "code"], "postal"),
            change.add_column(["items", "element", "note"], text),
            # Without one, PyPaimon stores a null that `verify` warns of.
            change.update_comment("shops"),
        ],
    )
    return [field.to_dict() for field in opened("rowsmith", warehouse, name).fields]


def test_nested_changes_give_the_schema_and_the_rows_that_pypaimon_gives(warehouse):
    assert alter("rowsmith", warehouse) == alter("pypaimon", warehouse)
    expected = {
        "id": [1],
        "home": [{"city": None, "code": "10"}],
        "items": [[{"n": 2, "note": None}]],
    }
    for reader in ["rowsmith", "pypaimon"]:
        assert contents(opened(reader, warehouse, "db.rowsmith")) == expected


def test_a_read_builder_sees_the_latest_rows_of_a_fallback_branch(warehouse, path):
    rowsmith.write(path, {"id": [1], "p": ["a"]}, partition_by=["p"])
    branch = path / "branch/branch-old/schema"
    branch.mkdir(parents=True)
    (branch / "schema-0").write_bytes((path / "schema/schema-0").read_bytes())
    for id in [2, 3]:
        rowsmith.open(path, branch="old").append({"id": [id, id], "p": ["a", "b"]})
    rowsmith.open(path).alter(rowsmith.SchemaChange.set_option("scan.fallback-branch", "old"))
    assert contents(opened("rowsmith", warehouse)) == {"id": [1, 2, 3], "p": ["a", "b", "b"]}
    scan = rowsmith.open(path).scan()
    assert [len(scan.to_arrow()), len(scan.to_arrow()), rowsmith.open(path).count()] == [3, 3, 3]


def test_the_examples_in_the_manual_run(warehouse):
    run_examples("docs/schemas.md", warehouse)
