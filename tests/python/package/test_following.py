"""Following a primary-key table's changelog."""

import pyarrow as pa

import rowsmith
from rowsmith.table.row.row_kind import RowKind


def test_a_stream_gives_row_kinds_as_pypaimon_spells_them(path, warehouse):
    options = {"bucket": 1, "changelog-producer": "lookup"}
    rowsmith.write(path, {"id": [1, 2], "n": [5, 6]}, primary_key="id", options=options)
    table = rowsmith.CatalogFactory.create({"warehouse": str(warehouse)}).get_table("db.t")
    builder = table.new_stream_read_builder().with_projection(["n"]).with_consumer_id("job")
    plain, read = builder.new_read(), builder.with_include_row_kind().new_read()
    scan = builder.new_streaming_scan()
    start = read.to_arrow(scan.plan().splits())
    assert list(start.to_pydict().items()) == [("_row_kind", ["+I", "+I"]), ("n", [5, 6])]
    assert read.to_arrow(scan.plan().splits()) == start.slice(0, 0)
    assert rowsmith.open(path).consumers() == {"job": 2}

    rowsmith.open(path).upsert({"id": [1], "n": [4]})
    rowsmith.open(path).delete(where="id = 2")
    splits = builder.new_streaming_scan().plan().splits()
    changes = pa.table(read.to_arrow_batch_reader(splits)).to_pydict()
    assert changes == {"_row_kind": ["-U", "+U", "-D"], "n": [5, 4, 6]}
    last = list(read.to_iterator(splits))[-1]
    assert (last.get_row_kind(), last.to_dict()) == (RowKind.DELETE, {"n": 6})
    assert plain.to_arrow(splits).to_pydict() == {"n": [4]}


def test_the_rows_of_an_append_table_are_inserts(paimon_table):
    builder = paimon_table.new_stream_read_builder().with_include_row_kind()
    rows = builder.new_read().to_arrow(builder.new_streaming_scan().plan().splits())
    assert rows["_row_kind"].to_pylist() == ["+I"] * 3


def test_a_batch_read_gives_row_kinds_when_asked(paimon_table):
    builder = paimon_table.new_read_builder()
    read, splits = builder.new_read(), builder.new_scan().plan().splits()
    plain = read.to_arrow(splits)
    read.include_row_kind = True
    assert read.to_arrow(splits) == plain.add_column(0, "_row_kind", [["+I"] * 3])
