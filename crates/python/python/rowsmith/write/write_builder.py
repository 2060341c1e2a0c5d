"""Makes writers, updaters and committers under one commit user."""

from __future__ import annotations

import abc
import uuid
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from rowsmith.errors import InvalidInputError
from rowsmith.table.bucket_mode import BucketMode
from rowsmith.table.row.blob import UriReaderFactory
from rowsmith.write.table_commit import BatchTableCommit, StreamTableCommit, TableCommit
from rowsmith.write.table_update import BatchTableUpdate, StreamTableUpdate, TableUpdate
from rowsmith.write.table_write import BatchTableWrite, StreamTableWrite, TableWrite

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable

_Self = TypeVar("_Self", bound="WriteBuilder")


class WriteBuilder(abc.ABC):
    """What it makes keeps the commit user that the builder had at that time."""

    def __init__(self, table: FileStoreTable) -> None:
        prefix = table.table_schema.options.get("commit.user-prefix")
        self.table = table._for_writing()
        self.commit_user = f"{prefix}_{uuid.uuid4()}" if prefix else str(uuid.uuid4())
        self.restore_snapshot_id: int | None = None

    def with_restore_snapshot(self: _Self, snapshot_id: int) -> _Self:
        """Starts dynamic buckets from this snapshot's, or from none if it is 0."""
        if self.table.bucket_mode() != BucketMode.HASH_DYNAMIC:
            raise InvalidInputError(
                "a restore snapshot applies only to tables with dynamic buckets"
            )
        self.restore_snapshot_id = snapshot_id
        return self

    def with_commit_user(self: _Self, commit_user: str) -> _Self:
        """Commits under this name. A stream needs the same one after a restart."""
        if not isinstance(commit_user, str) or not commit_user:
            raise InvalidInputError("a commit user must be a string that is not empty")
        self.commit_user = commit_user
        return self

    def with_blob_uri_reader_factory(
        self: _Self, uri_reader_factory: UriReaderFactory | None
    ) -> _Self:
        """Gives writers and updaters the blobs that descriptors name outside the table."""
        handle = self.table._handle.with_blob_factory(uri_reader_factory)
        self.table = self.table._of(handle, self.table.identifier)
        return self

    @abc.abstractmethod
    def new_write(self) -> TableWrite: ...

    @abc.abstractmethod
    def new_update(self) -> TableUpdate: ...

    @abc.abstractmethod
    def new_commit(self) -> TableCommit: ...


class BatchWriteBuilder(WriteBuilder):
    static_partition: dict[str, Any] | None = None

    def overwrite(self, static_partition: Mapping[str, Any] | None = None) -> BatchWriteBuilder:
        """Replaces the partitions that the rows fall in. With `dynamic-partition-overwrite` off, or
        without partitions, it replaces those that match `static_partition` instead."""
        self.static_partition = dict(static_partition or {})
        return self

    def new_write(self) -> BatchTableWrite:
        return BatchTableWrite(
            self.table,
            self.commit_user,
            self.static_partition,
            restore_snapshot_id=self.restore_snapshot_id,
        )

    def new_update(self) -> BatchTableUpdate:
        return BatchTableUpdate(self.table, self.commit_user)

    def new_commit(self) -> BatchTableCommit:
        return BatchTableCommit(self.table, self.commit_user, self.static_partition)


class StreamWriteBuilder(WriteBuilder):
    def new_write(self) -> StreamTableWrite:
        return StreamTableWrite(
            self.table, self.commit_user, restore_snapshot_id=self.restore_snapshot_id
        )

    def new_update(self) -> StreamTableUpdate:
        return StreamTableUpdate(self.table, self.commit_user)

    def new_commit(self) -> StreamTableCommit:
        return StreamTableCommit(self.table, self.commit_user)
