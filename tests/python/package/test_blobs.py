"""Blobs as objects, inside arrays and maps, and in updates that fill several files."""

import io
import pickle

import pyarrow as pa
import pytest
from either_package import contents, created, write

import rowsmith
from rowsmith.table.row.blob import Blob, BlobDescriptor
from rowsmith.table.row.generic_row import GenericRow
from rowsmith.table.row.vector import Vector

BLOB = pa.large_binary()
OPTIONS = {
    "row-tracking.enabled": True,
    "data-evolution.enabled": True,
    "deletion-vectors.enabled": True,
    "rowsmith.fsync": False,
}


def table_with(warehouse, columns, options=None):
    schema = pa.schema({"id": pa.int32(), **columns})
    return created("rowsmith", warehouse, schema, options=OPTIONS | (options or {}))


def rows_of(table):
    builder = table.new_read_builder()
    return list(builder.new_read().to_iterator(builder.new_scan().plan().splits()))


def blob_files(path):
    files = rowsmith.open(path).system_table("files", where="file_format = 'blob'")
    return sorted(
        zip(*files.select(["first_row_id", "record_count"]).to_pydict().values(), strict=True)
    )


def test_a_row_gives_its_blob_and_vector_and_streams_just_the_part_asked_for(warehouse):
    table = table_with(warehouse, {"b": BLOB, "v": pa.list_(pa.float64(), 2)})
    (warehouse / "source").write_bytes(b"0123456789")
    builder = table.new_batch_write_builder()
    writer = builder.new_write()
    vector = Vector([0.1, 2], "d")
    writer.write_row(GenericRow([0, Blob.from_local(warehouse / "source"), vector], table.fields))
    writer.write_row(GenericRow([1, None, None], table.fields))
    builder.new_commit().commit(writer.prepare_commit())
    full, empty = rows_of(table)
    assert (full.get_blob(1).to_data(), full.get_vector(2)) == (b"0123456789", vector)
    assert (empty.get_blob(1), empty.get_vector(2)) == (None, None)
    with pytest.raises(TypeError, match="not BLOB"):
        full.get_blob(0)

    blob = pickle.loads(
        pickle.dumps(rows_of(table.copy({"blob-as-descriptor": True}))[0].get_blob(1))
    )
    assert blob.to_descriptor().length == 10
    with blob.new_input_stream() as stream:
        assert (stream.read(3), stream.seek(-2, io.SEEK_END), stream.read(9)) == (b"012", 8, b"89")
        assert stream.read() == b""


def test_a_tables_reader_leaves_the_table_only_when_allowed(warehouse):
    table = table_with(warehouse, {"b": BLOB})
    (warehouse / "outside").write_bytes(b"abcdef")
    descriptor = BlobDescriptor(str(warehouse / "outside"), 2, -1).serialize()
    with pytest.raises(PermissionError, match="outside the table"):
        Blob.from_bytes(descriptor, table.file_io).to_data()
    allowed = table.copy({"blob.allow-any-uri": True})
    assert Blob.from_bytes(descriptor, allowed.file_io).to_data() == b"cdef"


def test_arrays_and_maps_of_blobs_outlast_updates_and_compaction(warehouse, path, executor):
    table_with(warehouse, {"a": pa.list_(BLOB), "m": pa.map_(pa.string(), BLOB)})
    table = rowsmith.open(path, executor=executor)
    rows = {
        "id": [0, 1, 2, 3],
        "a": [[b"x", None, b""], None, [], [b"gone"]],
        "m": [[("", b"y"), ("k", None)], [], None, []],
    }
    table.append(rows)
    assert table.scan().to_arrow().to_pydict() == rows
    table.update({"_ROW_ID": [1], "a": [[b"new"]], "m": [{"n": b"z"}]})
    table.delete([3])
    rows = {name: values[:3] for name, values in rows.items()}
    rows["a"][1], rows["m"][1] = [b"new"], [("n", b"z")]
    assert table.take([1, 2]).to_pydict() == {name: values[1:] for name, values in rows.items()}
    table.compact(materialize_deletions=True)
    assert table.scan().to_arrow().to_pydict() == rows
    described = rowsmith.open(path, options={"blob-as-descriptor": True}).head(1)["a"][0].as_py()
    assert [each and BlobDescriptor.deserialize(each).length for each in described] == [1, None, 0]
    with pytest.raises(rowsmith.InvalidInputError, match="twice"):
        table.append({"id": [4], "m": [[("k", b"1"), ("k", b"2")]]})


def test_a_damaged_map_of_blobs_is_named(tmp_path):
    table = table_with(tmp_path, {"m": pa.map_(pa.int32(), BLOB)})
    write(table.new_batch_write_builder(), {"id": [0], "m": [{7: b"abc"}]})
    (file,) = tmp_path.rglob("*.blob")
    sound = file.read_bytes()
    content = sound.index(b"abc")
    # The header before the key, and the two lengths and their sizes after the blob.
    for at in [*range(content - 13, content - 4), *range(content + 3, content + 13)]:
        for value in [sound[at] ^ 2, 0xFF]:
            file.write_bytes(sound[:at] + bytes([value]) + sound[at + 1 :])
            with pytest.raises(rowsmith.CorruptTableError, match=file.name):
                contents(table)


def test_an_update_fills_files_of_the_target_size_that_tile_the_group(warehouse, path, executor):
    table_with(warehouse, {"b": BLOB}, {"blob.target-file-size": "100 b"})
    table = rowsmith.open(path, executor=executor)
    table.append({"id": range(8), "b": [b""] * 5 + [None] * 3})
    table.update({"_ROW_ID": [1, 2, 5], "b": [b"x" * 100] * 3})
    assert blob_files(path) == [(0, 2), (0, 8), (2, 1), (3, 5)]
    sizes = [b and len(b) for b in table.scan().to_arrow()["b"].to_pylist()]
    assert sizes == [b"", 100, 100, b"", b"", 100, None, None]


@pytest.mark.parametrize("together", [True, False])
def test_two_such_updates_combine_unless_they_share_a_cell(together, warehouse, path):
    table = table_with(warehouse, {"b": BLOB}, {"blob.target-file-size": "100 b"})
    builder = table.new_batch_write_builder()
    write(builder, {"id": range(5), "b": [b"-"] * 5})

    def staged(ids, byte):
        rows = {"_ROW_ID": ids, "b": [byte * 100] * len(ids)}
        return builder.new_update().update_by_arrow_with_row_id(rows)

    first, second, clashing = staged([0, 2], b"x"), staged([1, 3], b"y"), staged([2, 4], b"z")
    for messages in [first + second] if together else [first, second]:
        builder.new_commit().commit(messages)
    with pytest.raises(rowsmith.LogicalConflictError):
        builder.new_commit().commit(clashing)
    assert b"".join(b[:1] for b in contents(table)["b"]) == b"xyxy-"
    # Java refuses files of one commit that overlap.
    where = "file_format = 'blob' AND max_sequence_number = 2"
    counts = rowsmith.open(path).system_table("files", where=where)["record_count"]
    assert sum(counts.to_pylist()) == 5
