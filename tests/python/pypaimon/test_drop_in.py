"""The same scripts, run once with each import, leave equal tables and read equal rows."""

import datetime
import importlib

import pandas
import pyarrow as pa
import pytest

import pypaimon
import rowsmith

SCHEMA = pa.schema(
    [("id", pa.int32()), ("name", pa.string()), ("day", pa.date32()), ("p", pa.string())]
)
DAY = datetime.date(2026, 1, 1)
ROW_CHANGES = dict.fromkeys(
    ["row-tracking.enabled", "data-evolution.enabled", "deletion-vectors.enabled"], "true"
)


class Job:
    """A script's view of one of the two packages."""

    def __init__(self, package, warehouse, executor):
        self.package = package
        self.catalog = self.module("").CatalogFactory.create(
            {"warehouse": str(warehouse), "rowsmith.executor": executor}
        )
        self.catalog.create_database("db", False)

    def module(self, path):
        return importlib.import_module(f"{self.package}.{path}".rstrip("."))

    def table(self, partition_keys=None, options=None):
        schema = self.module("").Schema.from_pyarrow_schema(
            SCHEMA, partition_keys, options=options, comment="rows"
        )
        self.catalog.create_table("db.t", schema, False)
        table = self.catalog.get_table("db.t")
        write(table.new_batch_write_builder(), rows(range(6)))
        return table


def rows(ids, partitions="aaabbb"):
    return pa.table(
        [
            list(ids),
            [f"n%{n}" if n != 4 else None for n in ids],
            [DAY + datetime.timedelta(n) for n in ids],
            list(partitions),
        ],
        SCHEMA,
    )


def write(builder, data):
    writer, committer = builder.new_write(), builder.new_commit()
    writer.write_arrow(data)
    committer.commit(writer.prepare_commit())
    writer.close()
    committer.close()


def read(builder):
    return builder.new_read().to_arrow(builder.new_scan().plan().splits()).sort_by("id").to_pylist()


def appends(job):
    table = job.table(["p"])
    builder = table.new_batch_write_builder()
    writer = builder.new_write()
    writer.write_pandas(pandas.DataFrame({"id": [6], "name": ["frame"], "day": [DAY], "p": ["c"]}))
    writer.write_row(
        job.module("table.row.generic_row").GenericRow([7, "row", DAY, "c"], table.fields)
    )
    messages = writer.prepare_commit()
    builder.new_commit().commit(messages, {"job": "test"})
    return [
        (message.partition, message.bucket, sum(file.row_count for file in message.new_files))
        for message in messages
    ]


def stream(job):
    builder = job.table(options=ROW_CHANGES).new_stream_write_builder()
    writer, committer = builder.new_write(), builder.new_commit()
    for checkpoint in (1, 2):
        writer.write_arrow_batch(rows([10 + checkpoint], "c").to_batches()[0])
        committer.commit(writer.prepare_commit(checkpoint), checkpoint)
    committer.commit(builder.new_update().delete_by_row_id([6], 3), 3)
    committer.commit(
        builder.new_update().update_by_arrow_with_row_id(
            pa.table({"_ROW_ID": [7], "name": ["x"]}), 4
        ),
        4,
    )


def dynamic_overwrite(job):
    write(job.table(["p"]).new_batch_write_builder().overwrite({"p": "ignored"}), rows([9], "a"))


def static_overwrite(job):
    table = job.table(["p"], {"dynamic-partition-overwrite": "false"})
    write(table.new_batch_write_builder().overwrite({"p": "b"}), rows([9], "b"))


def truncates(job):
    table = job.table(["p"])
    table.new_batch_write_builder().new_commit().truncate_partitions([{"p": "a"}])
    left = read(table.new_read_builder())
    table.new_batch_write_builder().new_commit().truncate_table()
    return left


def aborts(job):
    builder = job.table().new_batch_write_builder()
    writer = builder.new_write()
    writer.write_arrow(rows([9], "a"))
    builder.new_commit().abort(writer.prepare_commit())


def row_changes(job):
    table = job.table(["p"], ROW_CHANGES)

    def commit(stage):
        builder = table.new_batch_write_builder()
        builder.new_commit().commit(stage(builder.new_update()))

    changes = pa.table({"_ROW_ID": [4, 1], "name": ["four", None], "id": [-1, -1]})
    commit(lambda update: update.with_update_type(["name"]).update_by_arrow_with_row_id(changes))
    commit(
        lambda update: update.update_by_arrow_batches_with_row_id(
            iter([pa.table({"_ROW_ID": [n], "day": [DAY]}) for n in (2, 5)])
        )
    )
    row = job.module("table.row.generic_row").GenericRow([0, "same", DAY, "a"], table.fields)
    commit(lambda update: update.new_update_by_row_id().update_row_columns(row, [0, 2], ["name"]))
    commit(lambda update: update.delete_by_row_id([3, 3]))
    commit(lambda _: job.module("write.table_delete").TableDeleteByRowId(table).delete([0]))
    return read(table.new_read_builder().with_projection(["id", "_ROW_ID"]))


def some_columns(job):
    builder = job.table(options=ROW_CHANGES).new_batch_write_builder()
    writer = builder.new_write().with_write_type(["id", "p"])
    writer.write_arrow(rows([9], "a").select(["id", "p"]))
    builder.new_commit().commit(writer.prepare_commit())


def schema_changes(job):
    job.table()
    types, changes = job.module("schema.data_types"), job.module("schema.schema_change")
    change = changes.SchemaChange
    job.catalog.alter_table(
        "db.t",
        [
            change.add_column(
                "tags",
                types.ArrayType(True, types.AtomicType("STRING")),
                "a comment",
                changes.Move.after("tags", "id"),
            ),
            change.rename_column("name", "title"),
            change.drop_column("day"),
            change.update_column_type("id", types.AtomicType("BIGINT")),
            change.set_option("target-file-size", "64 mb"),
            change.update_comment("changed"),
        ],
    )
    return read(job.catalog.get_table("db.t").new_read_builder())


def reads(job):
    table = job.table(["p"])
    write(table.new_batch_write_builder(), rows([9], "a"))
    where = table.new_read_builder().new_predicate_builder()
    predicates = [
        where.equal("p", "a"),
        where.not_equal("id", 1),
        where.between("day", DAY, DAY + datetime.timedelta(2)),
        where.or_predicates(
            [
                where.is_null("name"),
                where.and_predicates([where.less_than("id", 3), where.is_not_in("id", [1])]),
            ]
        ),
        where.is_in("name", ["n%1", "n%9"]),
        where.startswith("name", "n%"),
        where.endswith("name", "%2"),
        where.contains("name", "_"),
        where.like("name", "n_3"),
    ]
    builder = table.new_read_builder().with_projection(["name", "id"])
    return [
        [read(table.new_read_builder().with_filter(each)) for each in predicates],
        read(table.copy({"scan.snapshot-id": "1"}).new_read_builder()),
        len(read(table.new_read_builder().with_limit(2))),
        sorted(
            row.get_field(1)
            for row in builder.new_read().to_iterator(builder.new_scan().plan().splits())
        ),
        builder.new_read().to_pandas([]).columns.tolist(),
    ]


def described(warehouse):
    """The table that a script left, as PyPaimon sees it."""
    table = pypaimon.CatalogFactory.create({"warehouse": str(warehouse)}).get_table("db.t")
    schema, history = table.table_schema, rowsmith.open(table.table_path).history()
    return {
        "schema": (
            [field.to_dict() for field in schema.fields],
            schema.partition_keys,
            schema.options,
            schema.comment,
        ),
        "rows": read(table.new_read_builder()),
        "snapshots": [
            (each.commit_kind, each.commit_identifier, each.total_record_count) for each in history
        ],
        "files": len(list(warehouse.rglob("data-*"))),
    }


SCRIPTS = [
    appends,
    stream,
    dynamic_overwrite,
    static_overwrite,
    truncates,
    aborts,
    row_changes,
    some_columns,
    schema_changes,
    reads,
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_does_the_same_with_each_import(script, executor, warehouse, tmp_path_factory):
    theirs = tmp_path_factory.mktemp("theirs")
    assert script(Job("rowsmith", warehouse, executor)) == script(Job("pypaimon", theirs, executor))
    assert described(warehouse) == described(theirs)
