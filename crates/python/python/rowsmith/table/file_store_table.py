"""A table, as PyPaimon's builders start from it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any, TypeAlias

from rowsmith import _convert
from rowsmith._handle import Handle
from rowsmith._indexes import describe_index
from rowsmith._plan import Plan
from rowsmith._table import Table
from rowsmith.branch.branch_manager import BranchManager
from rowsmith.common.file_io import FileIO
from rowsmith.common.identifier import Identifier
from rowsmith.common.options.core_options import CoreOptions
from rowsmith.common.options.options import Options
from rowsmith.common.predicate import Predicate
from rowsmith.consumer.consumer_manager import ConsumerManager
from rowsmith.errors import NotFoundError, UnsupportedError
from rowsmith.read.read_builder import ReadBuilder
from rowsmith.read.stream_read_builder import StreamReadBuilder
from rowsmith.schema.data_types import ArrayType, AtomicType, DataField, MapType
from rowsmith.schema.schema import Schema, _StoredSchema
from rowsmith.snapshot.snapshot_manager import SnapshotManager
from rowsmith.table import _travel
from rowsmith.table._search import (
    BatchVectorSearchBuilder,
    FullTextSearchBuilder,
    VectorSearchBuilder,
)
from rowsmith.table.bucket_mode import BucketMode
from rowsmith.tag.tag_manager import TagManager
from rowsmith.write.postpone_batch_table_write import PostponeFixedBucketWriteBuilder
from rowsmith.write.write_builder import BatchWriteBuilder, StreamWriteBuilder

_Partitions: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]]
_TABLE_OPTIONS = ("global-index.", "sorted-index.", "rowsmith.")


class FileStoreTable:
    """Comes from a catalog or from `from_path`. Its attributes describe it as it was then."""

    identifier: Identifier
    table_path: str
    table_schema: _StoredSchema
    fields: list[DataField]
    field_names: list[str]
    partition_keys: list[str]
    primary_keys: list[str]
    options: CoreOptions
    file_io: FileIO
    _handle: Handle
    _reader: Handle
    """For the read builder, which plans an incremental read itself. Others refuse that option."""
    _moment: str | None = None
    """The option of a time or a watermark by which `copy` found its snapshot."""

    @classmethod
    def from_path(
        cls, table_path: str | os.PathLike[str], file_io_options: Mapping[str, Any] | None = None
    ) -> FileStoreTable:
        path = PurePath(table_path)
        name = Identifier(path.parent.name.removesuffix(".db"), path.name)
        return cls._of(Handle.open(os.fspath(table_path), file_io_options), name)

    @classmethod
    def _of(cls, handle: Handle, identifier: Identifier) -> FileStoreTable:
        table, schema = cls(), _StoredSchema(_travel.schema_file(handle), handle.table_options)
        table.identifier, table.table_path = identifier, handle.native.location()
        table.table_schema, table.fields = schema, schema.fields
        table.field_names = [field.name for field in schema.fields]
        table.partition_keys, table.primary_keys = schema.partition_keys, schema.primary_keys
        table.options = CoreOptions(Options(schema.options))
        table.file_io = FileIO(handle)
        table._handle = table._reader = handle
        if schema.options.get(_travel.INCREMENTAL):
            table._reader = handle.with_options({_travel.INCREMENTAL: "", "scan.mode": ""})
        return table

    def schema(self) -> Schema:
        return self.table_schema

    def comment(self) -> str | None:
        return self.table_schema.comment

    def current_branch(self) -> str:
        return self._handle.native.branch()

    def bucket_mode(self) -> BucketMode:
        count = int(self.table_schema.options.get("bucket", -1))
        if count != -1:
            return BucketMode.HASH_FIXED if count > 0 else BucketMode.POSTPONE_MODE
        if not self.primary_keys:
            return BucketMode.BUCKET_UNAWARE
        moves = not set(self.partition_keys) <= set(self.primary_keys)
        return BucketMode.CROSS_PARTITION if moves else BucketMode.HASH_DYNAMIC

    def _partition_fields(self) -> list[DataField]:
        return [self.fields[self.field_names.index(name)] for name in self.partition_keys]

    def _blob_fields(self) -> list[DataField]:
        """The columns of blobs, and of arrays or maps of them."""
        fields = []
        for field in self.fields:
            of = field.type
            of = of.element if isinstance(of, ArrayType) else of
            of = of.value if isinstance(of, MapType) else of
            if isinstance(of, AtomicType) and of.type == "BLOB":
                fields.append(field)
        return fields

    def copy(self, options: Mapping[str, Any]) -> FileStoreTable:
        """The same table with `options` overridden, such as `rowsmith.executor`."""
        overrides = _travel.by_snapshot_id(options, self._moment, self.snapshot_manager())
        name = self.identifier
        if "branch" in options:
            branch = BranchManager.normalize_branch(options["branch"])
            name = Identifier(name.database, name.get_table_name(), branch)
            overrides["branch"] = "main" if branch.lower() == "main" else branch
        table = self._of(self._handle.with_options(overrides), name)
        table._moment = _travel.moment_after(options, self._moment)
        return table

    def _on_branch(self, name: str) -> FileStoreTable:
        """The latest state of a branch, whatever version this table reads."""
        return self.copy({"branch": name, _travel.SNAPSHOT_ID: None, _travel.TAG_NAME: None})

    def _for_writing(self) -> FileStoreTable:
        """The same table, on the fallback executor if PyPaimon's option asks for no native one."""
        options = self.table_schema.options
        is_declined = options.get("write.native.enabled", "").strip().lower() == "false"
        if is_declined and options.get("rowsmith.executor", "auto") == "auto":
            return self.copy({"rowsmith.executor": "fallback"})
        return self

    def new_read_builder(self) -> ReadBuilder:
        return ReadBuilder(self)

    def new_stream_read_builder(self) -> StreamReadBuilder:
        return StreamReadBuilder(self)

    def plan(self) -> Plan:
        """Captures the latest snapshot with all its file groups."""
        return Plan(self._handle.native.plan())

    def with_plan(self, plan: Plan) -> FileStoreTable:
        """The same table, whose reads, updates and deletes work from `plan`."""
        return self._of(self._handle.with_plan(plan), self.identifier)

    def new_batch_write_builder(self) -> BatchWriteBuilder:
        return BatchWriteBuilder(self)

    def new_stream_write_builder(self) -> StreamWriteBuilder:
        return StreamWriteBuilder(self)

    def new_postpone_fixed_bucket_write_builder(self) -> PostponeFixedBucketWriteBuilder:
        return PostponeFixedBucketWriteBuilder(self)

    def new_vector_search_builder(self) -> VectorSearchBuilder:
        return VectorSearchBuilder(self._handle)

    def new_batch_vector_search_builder(self) -> BatchVectorSearchBuilder:
        return BatchVectorSearchBuilder(self._handle)

    def new_full_text_search_builder(self) -> FullTextSearchBuilder:
        return FullTextSearchBuilder(self._handle)

    def create_global_index(
        self,
        index_column: str | Sequence[str],
        index_type: str = "btree",
        partition_filter: Predicate | None = None,
        partitions: _Partitions | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> int:
        """Returns how many index files it built. `options` may be the type's or the table's."""
        own = {k: v for k, v in (options or {}).items() if not k.startswith(_TABLE_OPTIONS)}
        table = self.copy({k: v for k, v in (options or {}).items() if k not in own})
        index = self._index(index_column, index_type, partition_filter, partitions, own)
        return int(table._handle.native.change(True, None).build_index(index)["files"])

    def drop_global_index(
        self,
        index_column: str | Sequence[str],
        index_type: str = "btree",
        partition_filter: Predicate | None = None,
        partitions: _Partitions | None = None,
        dry_run: bool = False,
    ) -> int:
        """Returns how many index files it dropped, or would drop."""
        native = self._handle.changing(dry_run)
        index = self._index(index_column, index_type, partition_filter, partitions, None)
        return int(native.change(True, None).drop_index(index)["files"])

    def create_tag(
        self,
        tag_name: str,
        snapshot_id: int | None = None,
        ignore_if_exists: bool = False,
        time_retained: str | None = None,
    ) -> None:
        """Tags a snapshot, or the latest; with `time_retained`, such as `"7 d"`, for that long."""
        self.tag_manager()._create(snapshot_id, tag_name, ignore_if_exists, time_retained)

    def replace_tag(
        self, tag_name: str, snapshot_id: int | None = None, time_retained: str | None = None
    ) -> None:
        self.tag_manager()._replace(snapshot_id, tag_name, time_retained)

    def rename_tag(self, old_name: str, new_name: str) -> None:
        self.tag_manager().rename_tag(old_name, new_name)

    def delete_tag(self, tag_name: str) -> bool:
        """Says whether there was such a tag."""
        return self.tag_manager().delete_tag(tag_name)

    def list_tags(self) -> list[str]:
        return self.tag_manager().list_tags()

    def rename_branch(self, from_branch: str, to_branch: str) -> None:
        self.branch_manager().rename_branch(from_branch, to_branch)

    def rollback_to(self, target: int | str) -> None:
        """Commits the rows of a snapshot or tag anew. Later snapshots and their tags stay."""
        if isinstance(target, str):
            Table(self._handle).restore(tag=target)
        else:
            Table(self._handle).restore(target)

    def rollback_to_timestamp(self, timestamp_millis: int) -> None:
        snapshot = self.snapshot_manager().earlier_or_equal_time_mills(timestamp_millis)
        if snapshot is None:
            raise NotFoundError(f"there is no snapshot as early as {timestamp_millis} ms")
        self.rollback_to(snapshot.id)

    def snapshot_manager(self) -> SnapshotManager:
        return SnapshotManager(self)

    def tag_manager(self) -> TagManager:
        return TagManager(self)

    def branch_manager(self) -> BranchManager:
        return BranchManager(self)

    def consumer_manager(self) -> ConsumerManager:
        return ConsumerManager(self)

    def _index(
        self,
        columns: str | Sequence[str],
        index_type: str,
        condition: Predicate | None,
        partitions: _Partitions | None,
        options: Mapping[str, Any] | None,
    ) -> dict[str, Any]:
        names, builder = _convert.names(columns), self.new_read_builder().new_predicate_builder()
        if len(names) != 1:
            raise UnsupportedError("an index of several columns is not supported")
        conditions = [condition] if condition else []
        if partitions:
            listed = [partitions] if isinstance(partitions, Mapping) else partitions
            tests = [
                [builder.is_null(k) if v is None else builder.equal(k, v) for k, v in each.items()]
                for each in listed
            ]
            each_one = list(filter(None, map(builder.and_predicates, tests)))
            conditions += filter(None, [builder.or_predicates(each_one)])
        whole = builder.and_predicates(conditions)
        return describe_index(names[0], index_type, options, whole._expression if whole else None)
