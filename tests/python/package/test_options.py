"""Which options go to the connection, and which to a table."""

import pytest

import rowsmith


def test_a_write_stores_only_the_tables_options_and_a_catalog_passes_on_only_its_own(tmp_path):
    options = {"warehouse": str(tmp_path), "rowsmith.retry-timeout": "9 s", "rowsmith.fsync": False}
    rowsmith.CatalogFactory.create(options).create_database("db", False)
    rowsmith.write("db.t", {"id": [1]}, options=options)
    stored = rowsmith.CatalogFactory.create({"warehouse": str(tmp_path)}).get_table("db.t")
    assert options.keys() & stored.table_schema.options.keys() == {"rowsmith.fsync"}

    others = {"rowsmith.executor": "fallback", "target-file-size": "1 kb"}
    table = rowsmith.CatalogFactory.create(options | others).get_table("db.t")
    passed_on = {key: table.table_schema.options[key] for key in others}
    assert passed_on == {"rowsmith.executor": "fallback", "target-file-size": "16 mb"}
    with pytest.raises(rowsmith.InvalidInputError, match=r"rowsmith\.retry-timeout"):
        rowsmith.write("db.u", {"id": [1]}, options=options | {"rowsmith.retry-timeout": "soon"})
