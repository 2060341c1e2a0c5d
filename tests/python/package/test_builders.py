"""What PyPaimon's API promises here, beyond giving the same tables."""

import datetime
import decimal
import pickle

import pyarrow as pa
import pytest

import rowsmith
from rowsmith.catalog import catalog_exception
from rowsmith.table.file_store_table import FileStoreTable
from rowsmith.table.row.generic_row import GenericRow
from rowsmith.write.commit_callback import CommitCallback
from rowsmith.write.table_delete import TableDeleteByRowId
from rowsmith.write.table_update_by_row_id import TableUpdateByRowId
from rowsmith.write.table_write import BatchTableWrite, StreamTableWrite, TableWrite

ROW = pa.table({"id": [7], "label": ["new"]})


def ids(table):
    return table.scan("id").to_arrow()["id"].to_pylist()


def test_direct_constructors_select_as_builders_do(paimon_table, executor):
    made = [
        BatchTableWrite(paimon_table, "user"),
        StreamTableWrite(paimon_table, "user"),
        TableUpdateByRowId(paimon_table, "user", 1),
        TableDeleteByRowId(paimon_table),
        paimon_table.new_batch_write_builder().new_write(),
    ]
    assert [each.executor for each in made] == [executor] * 5
    assert type(made[-1]) is BatchTableWrite
    orc = paimon_table.copy({"file.format": "orc", "rowsmith.executor": None})
    assert BatchTableWrite(orc, "user").executor == "native"


def test_an_override_sees_all_input_also_after_a_switch(paimon_table, table):
    import pandas

    seen = []

    class Counting(BatchTableWrite):
        def write_arrow_batch(self, data):
            seen.append(data.num_rows)
            super().write_arrow_batch(data)

    patched = BatchTableWrite(paimon_table, "user")
    inner = patched.write_arrow_batch
    patched.write_arrow_batch = lambda data: (seen.append(data.num_rows), inner(data))
    for writer in [
        Counting(paimon_table, "user"),
        patched.with_write_type(["id", "label"]).use_fallback(),
    ]:
        writer.write_arrow(ROW)
        writer.write_arrow(ROW.to_batches()[0])
        writer.write_pandas(pandas.DataFrame({"id": [8, 9], "label": ["a", None]}))
        writer.write_row(GenericRow([10, None], paimon_table.fields))
        with pytest.raises(RuntimeError, match="before its first write"):
            writer.use_fallback()
        paimon_table.new_batch_write_builder().new_commit().commit(writer.prepare_commit())
    assert (seen, patched.executor) == ([1, 1, 2] * 2, "fallback")
    assert ids(table) == [0, 1, 2] + [7, 7, 8, 9, 10] * 2


def test_each_class_has_only_its_own_life_cycle(paimon_table):
    assert not hasattr(TableWrite(paimon_table, "user"), "prepare_commit")
    assert not hasattr(StreamTableWrite(paimon_table, "user"), "batch_committed")
    builder = paimon_table.new_batch_write_builder()
    writer, committer = builder.new_write(), builder.new_commit()
    assert (writer.batch_committed, writer.prepare_commit(), writer.batch_committed) == (
        False,
        [],
        True,
    )
    committer.commit([])
    for again in [writer.prepare_commit, lambda: writer.write_arrow(ROW), committer.truncate_table]:
        with pytest.raises(RuntimeError, match="once"):
            again()


def test_a_refused_batch_or_row_does_not_end_the_writer(paimon_table, table):
    builder = paimon_table.new_batch_write_builder()
    writer = builder.new_write()
    writer.write_arrow(ROW)
    with pytest.raises(ValueError, match="no column `other`"):
        writer.write_arrow(pa.table({"other": [1]}))
    with pytest.raises(ValueError, match=r"7\.9"):
        writer.write_row(GenericRow([7.9, None], paimon_table.fields))
    builder.new_commit().commit(writer.prepare_commit())
    assert ids(table) == [0, 1, 2, 7]


def test_a_stream_keeps_its_user_and_applies_each_checkpoint_once(paimon_table, table):
    builder = paimon_table.new_stream_write_builder().with_commit_user("first")
    writer, update, committer = builder.new_write(), builder.new_update(), builder.new_commit()
    builder.with_commit_user("second")
    assert {writer.commit_user, update.commit_user, committer.commit_user} == {"first"}
    for identifier in [-(2**63), 5, 5, 3]:
        writer.write_arrow(ROW)
        committer.commit(writer.prepare_commit(identifier), identifier)
    assert [(each.commit_user, each.commit_identifier) for each in table.history(2)] == [
        ("first", 5),
        ("first", -(2**63)),
    ]
    with pytest.raises(ValueError, match="64-bit"):
        writer.prepare_commit(2**63)


def test_callbacks_run_after_the_snapshot_is_published(paimon_table, table):
    events = []

    class Failing(CommitCallback):
        def call(self, context):
            rows = [entry.file.row_count for entry in context.commit_entries]
            events.append((context.snapshot.id, context.snapshot.properties["job"], rows))
            raise KeyError("callback")

        def close(self):
            events.append("closed")

    builder = paimon_table.new_batch_write_builder()
    writer, committer = builder.new_write(), builder.new_commit()
    writer.write_arrow(ROW)
    committer.add_commit_callback(Failing())
    with pytest.raises(KeyError):
        committer.commit(writer.prepare_commit(), {"job": "nightly"})
    committer.close()
    assert (events, ids(table)) == ([(2, "nightly", [1]), "closed"], [0, 1, 2, 7])


def test_tables_plans_messages_and_conflicts_pickle(paimon_table, table):
    def shipped(value):
        return pickle.loads(pickle.dumps(value))

    builder, reads = (
        shipped(paimon_table).new_batch_write_builder(),
        paimon_table.new_read_builder(),
    )
    plan = shipped(reads.new_scan().plan())
    first, second = (
        builder.new_update().update_by_arrow_with_row_id(pa.table({"_ROW_ID": [0], "id": [n]}))
        for n in (9, 8)
    )
    builder.new_commit().commit(shipped(first))
    with pytest.raises(RuntimeError) as caught:
        builder.new_commit().commit(second)
    conflict = shipped(caught.value).conflict
    assert (conflict["kind"], conflict["snapshot"], conflict["columns"]) == ("Logical", 2, ["id"])
    assert ids(table) == [9, 1, 2]
    assert shipped(reads.new_read()).to_arrow(plan.splits())["id"].to_pylist() == [0, 1, 2]


def test_a_message_names_its_partition(path):
    values = (
        datetime.date(2026, 1, 2),
        decimal.Decimal("12345678901234567890123456789.50"),
        None,
        datetime.datetime(1969, 1, 1),
    )
    rows = pa.table(
        {
            "day": [values[0]],
            "sum": [values[1]],
            "note": pa.array([None], pa.string()),
            "at": [values[3]],
            "id": [1],
        }
    )
    rowsmith.write(path, rows, partition_by=rows.column_names[:4])
    writer = FileStoreTable.from_path(path).new_batch_write_builder().new_write()
    writer.write_arrow(rows)
    assert [(message.partition, message.bucket) for message in writer.prepare_commit()] == [
        (values, 0)
    ]


def test_the_catalog_lists_drops_and_names_what_is_missing(paimon_table, warehouse):
    catalog = rowsmith.CatalogFactory.create({"warehouse": str(warehouse)})
    catalog.create_database("empty", False)
    assert (catalog.list_databases(), catalog.list_tables("db")) == (["db", "empty"], ["t"])
    cases = [
        (
            lambda: catalog.create_database("db", False),
            catalog_exception.DatabaseAlreadyExistException,
        ),
        (
            lambda: catalog.create_table("db.t", paimon_table.schema(), False),
            catalog_exception.TableAlreadyExistException,
        ),
        (
            lambda: catalog.create_table("no.t", paimon_table.schema(), False),
            catalog_exception.DatabaseNotExistException,
        ),
        (lambda: catalog.get_table("db.u"), catalog_exception.TableNotExistException),
        (lambda: catalog.drop_table("db.../.."), rowsmith.InvalidInputError),
        (lambda: catalog.drop_database("db"), rowsmith.InvalidInputError),
    ]
    for call, expected in cases:
        with pytest.raises(expected) as caught:
            call()
        copy = pickle.loads(pickle.dumps(caught.value))
        assert (type(copy), str(copy), vars(copy)) == (
            expected,
            str(caught.value),
            vars(caught.value),
        )
    catalog.drop_table("db.t")
    catalog.drop_database("db")
    assert catalog.list_databases() == ["empty"]
