"""A catalog's defaults and names, through the Python package."""

import pyarrow as pa
import pytest

import rowsmith
from rowsmith.common.identifier import Identifier
from rowsmith.errors import InvalidInputError

SCHEMA = rowsmith.Schema.from_pyarrow_schema(pa.schema([("x", pa.int32())]))


def test_every_way_to_create_a_table_applies_the_defaults(tmp_path):
    options = {"warehouse": str(tmp_path), "table-default.file.format": "avro"}
    catalog = rowsmith.CatalogFactory.create(options)
    catalog.create_database("db", False)
    catalog.create_table("db.created", SCHEMA, False)
    for name in ("created", "written"):
        rowsmith.write(f"db.{name}", {"x": [1]}, options=options)
        assert [file.suffix for file in tmp_path.glob(f"db.db/{name}/bucket-0/*")] == [".avro"]


def test_a_name_means_the_table_that_it_spells(tmp_path):
    catalog = rowsmith.CatalogFactory.create({"warehouse": str(tmp_path)})
    catalog.create_database("a.b", False)
    catalog.create_table(Identifier("a.b", "t"), SCHEMA, False)
    with pytest.raises(InvalidInputError, match="neither a table nor a branch"):
        catalog.drop_table("`a.b`.t$branch_")
    assert catalog.list_tables("a.b") == ["t"]
