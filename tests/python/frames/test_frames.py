"""Polars, DuckDB and pandas as sources and as readers."""

import duckdb
import pandas
import polars

import rowsmith


def test_each_library_writes_and_reads(path):
    rowsmith.write(path, polars.DataFrame({"id": [0], "tags": [["a"]]}))
    table = rowsmith.open(path)
    table.append(duckdb.sql("SELECT 1::INT AS id, ['b'] AS tags"))
    table.append(pandas.DataFrame({"id": [2.0, None], "tags": [["c"], None]}, index=[5, 9]))
    table.update(pandas.DataFrame({"_ROW_ID": [3], "id": [3]}).set_index("_ROW_ID"))

    scan = table.scan()
    expected = [(0, ["a"]), (1, ["b"]), (2, ["c"]), (3, None)]
    assert polars.DataFrame(scan).rows() == expected
    assert duckdb.sql("SELECT * FROM scan").fetchall() == expected
    assert scan.to_pandas()["id"].tolist() == [0, 1, 2, 3]


def test_row_ids_come_from_any_series(table):
    table.delete(polars.Series([0]))
    table.delete(pandas.Series([1]))
    assert table.take(pandas.Series([2]).to_numpy())["label"].to_pylist() == ["spam"]


def test_duckdb_can_compute_an_update_from_a_scan(table):
    rows = table.scan(["_ROW_ID", "label"])
    table.update(duckdb.from_arrow(rows).project("_ROW_ID, upper(label) AS label"))
    assert table.scan("label").to_arrow()["label"].to_pylist() == ["CAT", "DGO", "SPAM"]


def test_a_read_builder_names_its_rows_in_duckdb(paimon_table):
    builder = paimon_table.new_read_builder()
    connection = builder.new_read().to_duckdb(builder.new_scan().plan().splits(), "pets")
    assert connection.sql("SELECT max(label) FROM pets").fetchall() == [("spam",)]
