"""Small ways in which a job can tell a writer from PyPaimon's."""

import pandas
import pyarrow as pa
import pytest
from either_package import contents, created, write

import rowsmith
from rowsmith.schema.data_types import AtomicType, DataField, PyarrowFieldParser, RowType
from rowsmith.write.commit_callback import CommitCallback
from rowsmith.write.table_write import BatchTableWrite

SCHEMA = pa.schema({"id": pa.int64(), "ts": pa.int64()})


def test_a_callback_hears_the_row_ids_that_files_got(paimon_table):
    heard = []

    class Listener(CommitCallback):
        def call(self, context):
            heard.extend((e.file.first_row_id, e.file.row_count) for e in context.commit_entries)

    builder = paimon_table.new_batch_write_builder()
    writer, committer = builder.new_write(), builder.new_commit()
    committer.add_commit_callback(Listener())
    writer.write_arrow({"id": [3, 4]})
    committer.commit(writer.prepare_commit())
    assert heard == [(3, 2)]


def test_a_list_of_columns_may_end_in_a_comma(warehouse):
    options = {"bucket": 2, "sequence.field": "ts,"}
    table = created("rowsmith", warehouse, SCHEMA, primary_keys=["id"], options=options)
    write(table.new_batch_write_builder(), {"id": [1, 1], "ts": [9, 3]})
    assert contents(table) == {"id": [1], "ts": [9]}


def test_a_bucket_number_must_be_one_of_the_tables(warehouse):
    table = created("rowsmith", warehouse, SCHEMA, primary_keys=["id"], options={"bucket": 2})
    writer = table.new_batch_write_builder().new_write()
    for bucket in [-1, 2]:
        with pytest.raises(rowsmith.InvalidInputError, match="from 0 to 1"):
            writer.write_arrow({"id": [1], "ts": [1]}, bucket)


def test_the_option_against_a_native_writer_chooses_the_fallback(warehouse):
    table = created("rowsmith", warehouse, SCHEMA, options={"write.native.enabled": False})
    writer = table.new_batch_write_builder().overwrite({}).new_write()
    assert (writer.executor, writer.static_partition) == ("fallback", {})
    forced = table.copy({"rowsmith.executor": "native"})
    assert forced.new_stream_write_builder().new_write().executor == "native"


def test_an_empty_frame_reaches_the_hook(warehouse):
    seen = []

    class Hooked(BatchTableWrite):
        def write_arrow_batch(self, data):
            seen.append(data.num_rows)
            super().write_arrow_batch(data)

    writer = Hooked(created("rowsmith", warehouse, SCHEMA), "user")
    writer.write_pandas(pandas.DataFrame({"id": [], "ts": []}))
    assert (seen, writer.prepare_commit()) == ([0], [])


def test_descriptions_reach_an_arrow_schema():
    inner = DataField(1, "x", AtomicType("INT"), "across")
    (field,) = PyarrowFieldParser.from_paimon_schema(
        [DataField(0, "at", RowType(True, [inner]), "a place")]
    )
    assert field.metadata == {b"description": b"a place"}
    assert field.type.field("x").metadata == {b"description": b"across"}


def test_a_write_on_ray_refuses_the_hooks_that_workers_would_not_call(paimon_table):
    builder = paimon_table.new_batch_write_builder()
    for writer in [
        builder.new_write().with_blob_consumer(print),
        builder.new_write().with_blob_uri_reader_factory(object()),
        builder.with_blob_uri_reader_factory(object()).new_write(),
    ]:
        with pytest.raises(rowsmith.UnsupportedError, match="no blob consumer"):
            writer.write_ray(None)
