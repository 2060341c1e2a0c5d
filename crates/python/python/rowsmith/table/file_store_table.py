"""A table, as PyPaimon's builders start from it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from rowsmith._handle import Handle
from rowsmith._plan import Plan
from rowsmith.common.identifier import Identifier
from rowsmith.errors import UnsupportedError
from rowsmith.read.read_builder import ReadBuilder
from rowsmith.read.stream_read_builder import StreamReadBuilder
from rowsmith.schema.data_types import DataField
from rowsmith.schema.schema import Schema, _StoredSchema
from rowsmith.table.bucket_mode import BucketMode
from rowsmith.write.postpone_batch_table_write import PostponeFixedBucketWriteBuilder
from rowsmith.write.write_builder import BatchWriteBuilder, StreamWriteBuilder


class FileStoreTable:
    """Comes from a catalog or from `from_path`. Its attributes describe it as it was then."""

    identifier: Identifier
    table_path: str
    table_schema: _StoredSchema
    fields: list[DataField]
    field_names: list[str]
    partition_keys: list[str]
    primary_keys: list[str]
    _handle: Handle

    @classmethod
    def from_path(
        cls, table_path: str | os.PathLike[str], file_io_options: Mapping[str, Any] | None = None
    ) -> FileStoreTable:
        path = PurePath(table_path)
        name = Identifier(path.parent.name.removesuffix(".db"), path.name)
        return cls._of(Handle.open(os.fspath(table_path), file_io_options), name)

    @classmethod
    def _of(cls, handle: Handle, identifier: Identifier) -> FileStoreTable:
        table, schema = cls(), _StoredSchema(handle.native.schema(), handle.table_options)
        table.identifier, table.table_path = identifier, handle.native.location()
        table.table_schema, table.fields = schema, schema.fields
        table.field_names = [field.name for field in schema.fields]
        table.partition_keys, table.primary_keys = schema.partition_keys, schema.primary_keys
        table._handle = handle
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

    def copy(self, options: Mapping[str, Any]) -> FileStoreTable:
        """The same table with `options` overridden, such as `rowsmith.executor`."""
        return self._of(self._handle.with_options(options), self.identifier)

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
