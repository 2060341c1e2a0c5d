"""Each package uses the other's indexes, blobs and maintained tables."""

import importlib
import io
import json

import numpy as np
import pyarrow as pa
import pytest
from either_package import contents, opened, write

import rowsmith

VECTORS = np.random.default_rng(0).random((600, 8), np.float32)
ROWS = pa.table(
    {
        "id": range(600),
        "text": [f"word{n % 100} and more" for n in range(600)],
        "v": pa.array(list(VECTORS), pa.list_(pa.float32())),
    }
)
EVOLVING = {"row-tracking.enabled": "true", "data-evolution.enabled": "true"}
SHARDS = {"global-index.row-count-per-shard": "300"}
BLOBS = pa.schema([("id", pa.int64()), ("photo", pa.large_binary())])
BOTH_WAYS = pytest.mark.parametrize(
    ("writer", "reader"), [("rowsmith", "pypaimon"), ("pypaimon", "rowsmith")]
)


def created(package, warehouse, rows, options=()):
    module = importlib.import_module(package)
    catalog = module.CatalogFactory.create({"warehouse": str(warehouse)})
    catalog.create_database("db", True)
    schema = module.Schema.from_pyarrow_schema(rows.schema, options=EVOLVING | dict(options))
    catalog.create_table("db.t", schema, False)
    write(catalog.get_table("db.t").new_batch_write_builder(), rows)
    return catalog.get_table("db.t")


def found(table, result):
    builder = table.new_read_builder()
    splits = builder.new_scan().with_global_index_result(result).plan().splits()
    return sorted(builder.new_read().to_arrow(splits)["id"].to_pylist())


def assert_needs_the_index(path, search):
    for file in path.glob("index/*"):
        file.write_bytes(bytes(file.stat().st_size))
    with pytest.raises((RuntimeError, ValueError)):
        search()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "db.db/t"


@BOTH_WAYS
@pytest.mark.parametrize("index_type", ["ivf-flat", "ivf-pq", "ivf-sq", "ivf-rq", "diskann"])
def test_vector_indexes(tmp_path, path, writer, reader, index_type):
    options = {f"{index_type}.dimension": "8", f"{index_type}.distance.metric": "l2"}
    table = created(writer, tmp_path, ROWS, options | SHARDS)
    assert table.create_global_index("v", index_type) == 2

    def search(package):
        table = opened(package, tmp_path)
        builder = table.new_vector_search_builder().with_vector_column("v").with_limit(5)
        return found(table, builder.with_query_vector(VECTORS[450].tolist()).execute_local())

    assert 450 in search(reader)
    assert search(reader) == search(writer)
    assert rowsmith.open(path).build_index("v").files == 0
    assert_needs_the_index(path, lambda: search(reader))


@BOTH_WAYS
def test_full_text_indexes(tmp_path, path, writer, reader):
    assert created(writer, tmp_path, ROWS, SHARDS).create_global_index("text", "full-text") == 2

    def search():
        table, query = opened(reader, tmp_path), json.dumps({"match": {"query": "word7"}})
        builder = table.new_full_text_search_builder().with_query("text", query)
        return found(table, builder.with_limit(20).execute_local())

    assert search() == list(range(7, 600, 100))
    assert_needs_the_index(path, search)


@BOTH_WAYS
def test_btrees(tmp_path, path, writer, reader):
    assert created(writer, tmp_path, ROWS).create_global_index("text") == 1

    def filtered():
        builder = opened(reader, tmp_path).new_read_builder()
        return builder.with_filter(builder.new_predicate_builder().equal("text", "word7 and more"))

    def search():
        builder = filtered()
        return builder.new_read().to_arrow(builder.new_scan().plan().splits())["id"].to_pylist()

    assert search() == list(range(7, 600, 100))
    if reader == "rowsmith":
        assert_needs_the_index(path, search)
    else:
        # PyPaimon passes over an index that it cannot read, so its plan is the proof.
        (split,) = filtered().new_scan().plan().splits()
        assert [each.from_ for each in split.row_ranges()] == search()
    assert opened(reader, tmp_path).drop_global_index("text") == 1
    assert search() == list(range(7, 600, 100))


@BOTH_WAYS
def test_blobs_and_their_updates(tmp_path, writer, reader):
    photos = [b"one", None, b"", bytes(range(256)) * 999]
    table = created(writer, tmp_path, pa.table([range(4), photos], BLOBS))
    assert contents(opened(reader, tmp_path))["photo"] == photos

    builder, photos[1] = table.new_batch_write_builder(), b"two"
    fix = pa.table({"_ROW_ID": [1], "photo": pa.array([b"two"], pa.large_binary())})
    builder.new_commit().commit(builder.new_update().update_by_arrow_with_row_id(fix))
    assert contents(opened(reader, tmp_path))["photo"] == photos

    described = opened(reader, tmp_path).copy({"blob-as-descriptor": "true"})
    where = rowsmith.BlobDescriptor.deserialize(contents(described)["photo"][0])
    with open(where.uri.removeprefix("file://"), "rb") as file:
        assert file.read()[where.offset : where.offset + where.length] == b"one"


class Library:
    def create(self, uri):
        return self

    def new_input_stream(self, uri):
        return io.BytesIO(f"the bytes of {uri}".encode())


def test_a_factory_supplies_blobs_and_a_consumer_hears_of_them(warehouse, executor):
    outside = rowsmith.BlobDescriptor("library://a", 4, 8).serialize()
    table = created("rowsmith", warehouse, BLOBS.empty_table(), {"rowsmith.executor": executor})
    rows, heard = pa.table([[0, 1], [outside, None]], BLOBS), []
    with pytest.raises(rowsmith.RowsmithError, match="library://a"):
        write(table.new_batch_write_builder(), rows)

    builder = table.new_batch_write_builder().with_blob_uri_reader_factory(Library())
    writer = builder.new_write().with_blob_consumer(lambda *_: pytest.fail("it was replaced"))
    writer.with_blob_consumer(lambda column, where: heard.append((column, where and where.length)))
    writer.write_arrow(rows)
    builder.new_commit().commit(writer.prepare_commit())
    assert heard == [("photo", 8), ("photo", None)]
    assert contents(opened("pypaimon", warehouse))["photo"] == [b"bytes of", None]


def test_what_a_factory_raises_is_the_cause_of_the_error(warehouse):
    class Closed(Library):
        def new_input_stream(self, uri):
            raise LookupError(uri)

    table = created("rowsmith", warehouse, BLOBS.empty_table(), {})
    rows = pa.table([[0], [rowsmith.BlobDescriptor("library://a", 4, 8).serialize()]], BLOBS)
    with pytest.raises(OSError, match="raised LookupError") as caught:
        write(table.new_batch_write_builder().with_blob_uri_reader_factory(Closed()), rows)
    assert repr(caught.value.__cause__) == "LookupError('library://a')"


def test_pypaimon_reads_a_restored_erased_and_expired_table(warehouse, path):
    rowsmith.write(path, {"id": [0, 1, 2]})
    table = rowsmith.open(path)
    table.create_tag("first")
    table.append({"id": [9]}, overwrite=True)
    table.restore(tag="first")
    assert contents(opened("pypaimon", warehouse)) == {"id": [0, 1, 2]}
    table.delete([1])
    table.compact(materialize_deletions=True)
    assert table.expire(keep_at_most=1).snapshots > 0
    peer = opened("pypaimon", warehouse)
    assert contents(peer) == {"id": [0, 2]}
    assert contents(peer.copy({"scan.tag-name": "first"})) == {"id": [0, 1, 2]}
    write(peer.new_batch_write_builder(), pa.table({"id": [3]}))
    assert table.scan().to_arrow()["id"].to_pylist() == [0, 2, 3]
