"""Each engine's usual way to do each workload. A row's id equals its `id` column."""

from __future__ import annotations

import abc
import functools
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

ROW_CHANGES = {
    "row-tracking.enabled": "true",
    "data-evolution.enabled": "true",
    "deletion-vectors.enabled": "true",
}
LARGE_FILES = {"target-file-size": "256 mb"}
LISTS, PROBES = 256, 16
PYTHON_WRITES = {"write.native.enabled": "false"}


class Engine(abc.ABC):
    """Importing happens on construction. Opening the table is part of each timed call."""

    @abc.abstractmethod
    def load(self, data: pa.Table) -> None: ...

    @abc.abstractmethod
    def update(self, rows: pa.Table, column: str) -> None:
        """Sets `column`. `rows` are whole, for an engine that replaces rows."""

    @abc.abstractmethod
    def delete(self, ids: pa.Array) -> None: ...

    @abc.abstractmethod
    def upsert(self, rows: pa.Table) -> None: ...

    @abc.abstractmethod
    def merge(self, rows: pa.Table) -> None:
        """Sets `score` of the rows that match, and inserts the others."""

    def reinsert(self, rows: pa.Table) -> None:
        """An upsert that may give the matched rows new ids."""
        self.upsert(rows)

    def backfill(self) -> None:
        """Sets `score` to the length of `caption`, by a Python function."""
        raise NotImplementedError

    def load_keyed(self, data: pa.Table, options: dict[str, str]) -> None:
        """Writes a table with the primary key `id`, to real buckets."""
        raise NotImplementedError

    def write_keyed(self, rows: pa.Table) -> None:
        """Commits new versions of whole rows to a table with a primary key."""
        raise NotImplementedError

    def lookup(self, key: int) -> pa.Table:
        """The row whose `id` is `key`."""
        raise NotImplementedError

    def stream(self) -> pa.RecordBatchReader:
        """All rows, a few at a time."""
        raise NotImplementedError

    def diff(self) -> pa.Table:
        """The rows that have changed since the first snapshot, as they are now."""
        raise NotImplementedError

    def load_plain(self, data: pa.Table) -> None:
        """Writes a table with no options."""
        self.load(data)

    def load_large(self, data: pa.Table) -> None:
        """Writes a table with Paimon's own file size."""
        raise NotImplementedError

    def caption_where(self, condition: str, caption: str) -> None:
        raise NotImplementedError

    def delete_where(self, condition: str) -> None:
        raise NotImplementedError

    def index(self) -> None:
        """Builds an IVF index of whole vectors on `v`, by Euclidean distance."""
        raise NotImplementedError

    def nearest(self, query: Any) -> list[int]:
        """The `id` of the ten nearest rows by that index."""
        raise NotImplementedError

    @abc.abstractmethod
    def scan(self) -> pa.Table: ...

    @abc.abstractmethod
    def take(self, ids: pa.Array) -> pa.Table: ...


def by_row_id(rows: pa.Table, column: str) -> pa.Table:
    return pa.table({"_ROW_ID": rows["id"], column: rows[column]})


def lengths(rows: Any) -> Any:
    return pc.utf8_length(rows["caption"]).cast(pa.float64())


class Rowsmith(Engine):
    def __init__(self, folder: Path, executor: Literal["native", "fallback"]) -> None:
        import rowsmith

        self.write = functools.partial(rowsmith.write, folder / "db.db/t", executor=executor)
        self.open = functools.partial(rowsmith.open, folder / "db.db/t", executor=executor)

    def load(self, data: pa.Table) -> None:
        self.write(data)

    def load_keyed(self, data: pa.Table, options: dict[str, str]) -> None:
        self.write(data, primary_key="id", options=options)

    def write_keyed(self, rows: pa.Table) -> None:
        self.write(rows)

    def lookup(self, key: int) -> pa.Table:
        return self.open().scan(where=f"id = {key}").to_arrow()

    def load_plain(self, data: pa.Table) -> None:
        self.write(data, options=dict.fromkeys(ROW_CHANGES, "false"))

    def load_large(self, data: pa.Table) -> None:
        self.write(data, options=LARGE_FILES)

    def caption_where(self, condition: str, caption: str) -> None:
        self.open().update(set={"caption": caption}, where=condition)

    def delete_where(self, condition: str) -> None:
        self.open().delete(where=condition)

    def update(self, rows: pa.Table, column: str) -> None:
        self.open().update(by_row_id(rows, column))

    def delete(self, ids: pa.Array) -> None:
        self.open().delete(ids)

    def upsert(self, rows: pa.Table) -> None:
        self.open().upsert(rows, "id")

    def reinsert(self, rows: pa.Table) -> None:
        self.open(options={"rowsmith.update-strategy": "reinsert"}).upsert(rows, "id")

    def merge(self, rows: pa.Table) -> None:
        self.open().merge(
            rows,
            """MERGE INTO t USING s ON t.id = s.id
            WHEN MATCHED THEN UPDATE SET score = s.score WHEN NOT MATCHED THEN INSERT *""",
        )

    def backfill(self) -> None:
        self.open().backfill("score", lengths, read_columns="caption", job="lengths")

    def index(self) -> None:
        self.open().build_index("v", "ivf-flat", metric="l2", options={"nlist": LISTS})

    def nearest(self, query: Any) -> list[int]:
        return list(self.open().search("v", query, columns="id", width=PROBES)["id"].to_pylist())

    def scan(self) -> pa.Table:
        return self.open().scan().to_arrow()

    def stream(self) -> pa.RecordBatchReader:
        return self.open().scan().to_reader()

    def diff(self) -> pa.Table:
        lines = self.open().diff(1).to_arrow()
        return lines.take(pa.array(range(1, lines.num_rows, 2)))

    def take(self, ids: pa.Array) -> pa.Table:
        return self.open().take(ids)


class PyPaimon(Engine):
    def __init__(self, folder: Path, rust: bool) -> None:
        from pypaimon.table import data_evolution_merge_into
        from pypaimon.utils.range import Range

        import pypaimon

        if rust:
            # PyPaimon would import it within the first timed call.
            importlib.import_module("pypaimon_rust")
        self.catalog = pypaimon.CatalogFactory.create({"warehouse": str(folder)})
        self.schema, self.range = pypaimon.Schema.from_pyarrow_schema, Range
        self.merging = data_evolution_merge_into
        switches = ["write.native.enabled", "read.native.enabled", "scan.native-plan.enabled"]
        self.backend = dict.fromkeys(switches if rust else [], "true")

    def load(self, data: pa.Table) -> None:
        self.write(self.create(data, [], ROW_CHANGES).new_batch_write_builder(), data)

    def load_keyed(self, data: pa.Table, options: dict[str, str]) -> None:
        table = self.create(data, ["id"], options)
        if options["bucket"] == "-2":
            self.write(table.new_postpone_fixed_bucket_write_builder(), data)
        else:
            self.write(table.new_batch_write_builder(), data)

    def write_keyed(self, rows: pa.Table) -> None:
        self.write(self.catalog.get_table("db.t").new_batch_write_builder(), rows)

    def lookup(self, key: int) -> pa.Table:
        builder = self.catalog.get_table("db.t").new_read_builder()
        builder = builder.with_filter(builder.new_predicate_builder().equal("id", key))
        return builder.new_read().to_arrow(builder.new_scan().plan().splits())

    def create(self, data: pa.Table, key: list[str], options: dict[str, str]) -> Any:
        self.catalog.create_database("db", True)
        schema = self.schema(data.schema, primary_keys=key, options=options | self.backend)
        self.catalog.create_table("db.t", schema, False)
        return self.catalog.get_table("db.t")

    def write(self, builder: Any, data: pa.Table) -> None:
        writer = builder.new_write()
        writer.write_arrow(data)
        builder.new_commit().commit(writer.prepare_commit())
        writer.close()

    def update(self, rows: pa.Table, column: str) -> None:
        self.change(lambda update: update.update_by_arrow_with_row_id(by_row_id(rows, column)))

    def delete(self, ids: pa.Array) -> None:
        self.change(lambda update: update.delete_by_row_id(ids.to_numpy().tolist()))

    def upsert(self, rows: pa.Table) -> None:
        self.change(lambda update: update.upsert_by_arrow_with_key(rows, ["id"]))

    def merge(self, rows: pa.Table) -> None:
        clauses = {
            "when_matched": [self.merging.WhenMatched.update({"score": "s.score"})],
            "when_not_matched": [self.merging.WhenNotMatched("*")],
        }
        # Its Rust backend lacks the method that it would call for a merge.
        self.change(lambda update: update.merge_into(rows, on=["id"], **clauses), PYTHON_WRITES)

    def backfill(self) -> None:
        def stage(update: Any) -> Any:
            update.with_read_projection(["caption"])
            shard = update.with_update_type(["score"]).new_shard_updator(0, 1)
            for batch in shard.arrow_reader():
                shard.update_by_arrow_batch(pa.record_batch({"score": lengths(batch)}))
            return shard.prepare_commit()

        self.change(stage)

    def change(self, stage: Callable[[Any], Any], options: dict[str, str] | None = None) -> None:
        table = self.catalog.get_table("db.t")
        builder = (table.copy(options) if options else table).new_batch_write_builder()
        builder.new_commit().commit(stage(builder.new_update()))

    def index(self) -> None:
        options = {"ivf-flat.metric": "l2", "ivf-flat.nlist": str(LISTS)}
        self.catalog.get_table("db.t").create_global_index("v", "ivf-flat", options=options)

    def nearest(self, query: Any) -> list[int]:
        search = self.catalog.get_table("db.t").new_vector_search_builder().with_vector_column("v")
        search.with_query_vector(query.tolist()).with_option("ivf.nprobe", str(PROBES))
        return list(search.with_limit(10).execute_local().results())

    def scan(self) -> pa.Table:
        builder = self.catalog.get_table("db.t").new_read_builder()
        return builder.new_read().to_arrow(builder.new_scan().plan().splits())

    def take(self, ids: pa.Array) -> pa.Table:
        builder = self.catalog.get_table("db.t").new_read_builder()
        scan = builder.new_scan().with_row_ranges([self.range(n, n) for n in ids.to_pylist()])
        return builder.new_read().to_arrow(scan.plan().splits())


class Lance(Engine):
    def __init__(self, folder: Path) -> None:
        import lance

        self.lance, self.path = lance, str(folder / "t")

    def load(self, data: pa.Table) -> None:
        self.lance.write_dataset(data, self.path)

    def update(self, rows: pa.Table, column: str) -> None:
        self.lance.dataset(self.path).merge_insert("id").when_matched_update_all().execute(rows)

    def delete(self, ids: pa.Array) -> None:
        self.lance.dataset(self.path).delete(f"id IN ({', '.join(map(str, ids.to_numpy()))})")

    def upsert(self, rows: pa.Table) -> None:
        merge = self.lance.dataset(self.path).merge_insert("id")
        merge.when_matched_update_all().when_not_matched_insert_all().execute(rows)

    def merge(self, rows: pa.Table) -> None:
        raise NotImplementedError

    def backfill(self) -> None:
        table = self.lance.dataset(self.path)
        table.drop_columns(["score"])
        table.add_columns(lambda rows: pa.record_batch({"score": lengths(rows)}), ["caption"])

    def index(self) -> None:
        self.lance.dataset(self.path).create_index("v", "IVF_FLAT", num_partitions=LISTS)

    def nearest(self, query: Any) -> list[int]:
        search = {"column": "v", "q": query, "k": 10, "nprobes": PROBES}
        found = self.lance.dataset(self.path).to_table(["id", "_distance"], nearest=search)
        return list(found["id"].to_pylist())

    def scan(self) -> pa.Table:
        return self.lance.dataset(self.path).to_table()

    def take(self, ids: pa.Array) -> pa.Table:
        return self.lance.dataset(self.path).take(ids.to_pylist())


class Delta(Engine):
    def __init__(self, folder: Path) -> None:
        import deltalake

        self.delta, self.path = deltalake, str(folder / "t")

    def load(self, data: pa.Table) -> None:
        self.delta.write_deltalake(self.path, data)

    def update(self, rows: pa.Table, column: str) -> None:
        self.matched(rows.select(["id", column])).when_matched_update(
            {column: f"s.{column}"}
        ).execute()

    def delete(self, ids: pa.Array) -> None:
        self.matched(pa.table({"id": ids})).when_matched_delete().execute()

    def upsert(self, rows: pa.Table) -> None:
        self.matched(rows).when_matched_update_all().when_not_matched_insert_all().execute()

    def merge(self, rows: pa.Table) -> None:
        merge = self.matched(rows).when_matched_update({"score": "s.score"})
        merge.when_not_matched_insert_all().execute()

    def caption_where(self, condition: str, caption: str) -> None:
        self.delta.DeltaTable(self.path).update(
            new_values={"caption": caption}, predicate=condition
        )

    def delete_where(self, condition: str) -> None:
        self.delta.DeltaTable(self.path).delete(condition)

    def matched(self, source: pa.Table) -> Any:
        return self.delta.DeltaTable(self.path).merge(
            source, "t.id = s.id", source_alias="s", target_alias="t"
        )

    def scan(self) -> pa.Table:
        return self.delta.DeltaTable(self.path).to_pyarrow_table()

    def take(self, ids: pa.Array) -> pa.Table:
        return self.delta.DeltaTable(self.path).to_pyarrow_table(
            filters=[("id", "in", ids.to_pylist())]
        )


OURS: dict[str, Callable[[Path], Engine]] = {
    "native": lambda folder: Rowsmith(folder, "native"),
    "fallback": lambda folder: Rowsmith(folder, "fallback"),
}
PEERS: dict[str, Callable[[Path], Engine]] = {
    "pypaimon-python": lambda folder: PyPaimon(folder, rust=False),
    "pypaimon-rust": lambda folder: PyPaimon(folder, rust=True),
    "lance": Lance,
    "delta-rs": Delta,
}
SLOW_SECONDS = 30
"""A peer that takes longer runs once. It is then so far behind that noise does not matter."""

CANNOT = {("lance", "merge"), ("delta-rs", "backfill")} | {
    (peer, work) for peer in ("lance", "delta-rs") for work in ("bucketed", "postpone")
}
"""Workloads that a peer has no single operation for."""
ONLY = {
    **dict.fromkeys(["plain-append", "plain-update", "plain-delete"], (*OURS, "delta-rs")),
    **dict.fromkeys(["keyed-commits", "point", "merged-scan"], (*OURS, "pypaimon-rust")),
    **dict.fromkeys(["merged-stream", "change-100", "diff"], (*OURS,)),
    **dict.fromkeys(["append-large", "scan-large"], (*OURS,)),
    "reinsert": (*OURS, "lance"),
}
"""The engines of the workloads that are not meant for all."""
