"""Stages new rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa

from rowsmith import _columns, _convert, _frames, _native
from rowsmith._writing import Writing
from rowsmith.errors import InvalidInputError, StateError, UnsupportedError
from rowsmith.schema.data_types import PyarrowFieldParser
from rowsmith.table.bucket_mode import BucketMode
from rowsmith.table.row import blob
from rowsmith.table.row.generic_row import GenericRow, _batch
from rowsmith.write.commit_message import CommitMessage, _wrap
from rowsmith.write.table_commit import _identifier

if TYPE_CHECKING:
    import pandas

    from rowsmith.table.file_store_table import FileStoreTable

_Self = TypeVar("_Self", bound="TableWrite")


class TableWrite:
    """Its executor is selected on construction. All Arrow and pandas input passes through
    `write_arrow_batch`, so an override of that sees it on either executor."""

    def __init__(
        self,
        table: FileStoreTable,
        commit_user: str,
        static_partition: Mapping[str, Any] | None = None,
        *,
        restore_snapshot_id: int | None = None,
    ) -> None:
        self.table = table
        self.commit_user = commit_user
        self.static_partition = None if static_partition is None else dict(static_partition)
        self.table_pyarrow_schema = PyarrowFieldParser.from_paimon_schema(table.fields)
        self._written_schema = self.table_pyarrow_schema
        self._types = _columns.types_in(self.table_pyarrow_schema)
        writing = Writing(commit_user, static_partition is not None, restore=restore_snapshot_id)
        self._writing = self._adjusted(writing)
        self._writer = table._handle.native.writer(self._writing)
        self._executor = self._writer.executor()
        self._blob_factory: blob.UriReaderFactory | None = None
        self._blob_consumer: blob.BlobConsumer | None = None
        self._has_written = False
        self._ended: str | None = None

    @property
    def executor(self) -> str:
        """`native` or `fallback`."""
        return str(self._executor["name"])

    def use_fallback(self: _Self) -> _Self:
        """Switches to the fallback executor. That is possible only before the first write."""
        self._require_unwritten("switch executors")
        self._executor = self._writer.use_fallback()
        return self

    def with_write_type(self: _Self, write_cols: Sequence[str]) -> _Self:
        """Stores just these columns. The table needs data evolution or buckets, and the input
        must still have the columns that decide a row's bucket."""
        self._writer.set_columns(write_cols)
        routing = self.table.table_schema.options.get("bucket-key", "").split(",")
        taken = {*write_cols, *routing, *self.table.partition_keys}
        self._written_schema = pa.schema(f for f in self.table_pyarrow_schema if f.name in taken)
        return self

    def with_blob_uri_reader_factory(
        self: _Self, uri_reader_factory: blob.UriReaderFactory | None
    ) -> _Self:
        """Gets the blobs that descriptors name outside the table from this factory."""
        self._require_unwritten("take a reader factory")
        self._writer.set_blob_source(blob._source(uri_reader_factory))
        self._blob_factory = uri_reader_factory
        return self

    def with_blob_consumer(self: _Self, blob_consumer: blob.BlobConsumer | None) -> _Self:
        """Tells it of each blob as it is written. `abort` then keeps the blob files."""
        self._require_unwritten("take a blob consumer")
        self._writer.set_blob_consumer(blob._listener(blob_consumer))
        self._blob_consumer = blob_consumer
        return self

    def write_arrow(self, data: Any, bucket: int | None = None) -> None:
        for batch in _convert.streamed(data, self._types).batches:
            # An override need not take a bucket unless its callers give one.
            self.write_arrow_batch(batch, *([] if bucket is None else [bucket]))

    def write_arrow_batch(self, data: pa.RecordBatch, bucket: int | None = None) -> None:
        """Each row goes to the bucket of its key, whatever `bucket` says."""
        if bucket is not None:
            self._check_bucket(bucket)
        self._accepting().write(_convert.batch(data, self._types))

    def write_pandas(self, dataframe: pandas.DataFrame) -> None:
        """As in PyPaimon, other columns than the written ones and `_VALUE_KIND` are left out."""
        given = dict(_frames.named_columns(dataframe))
        if missing := [name for name in self._written_schema.names if name not in given]:
            raise KeyError(f"the frame has no column `{missing[0]}`")
        names = [*self._written_schema.names, *given.keys() & {"_VALUE_KIND"}]
        rows = _convert.columns(((name, given[name]) for name in names), self._types)
        if rows.num_rows:
            self.write_arrow(rows)
        else:
            self.write_arrow_batch(pa.RecordBatch.from_pylist([], self._written_schema))

    def write_row(self, row: GenericRow) -> None:
        listed = self.table.table_schema.options.get("blob-descriptor-field", "")
        inline = {name.strip() for name in listed.split(",")}
        values = [
            value.to_descriptor().serialize()
            if name in inline and isinstance(value, blob.BlobRef)
            else value
            for name, value in row.to_dict().items()
        ]
        row = GenericRow(values, row.fields, row.get_row_kind())
        self._accepting().write(_batch([row], self._written_schema, bool(self.table.primary_keys)))

    def write_ray(
        self,
        dataset: Any,
        overwrite: bool = False,
        concurrency: int | None = None,
        ray_remote_args: Mapping[str, Any] | None = None,
        hash_fixed_precluster: str = "auto",
        static_partition: Mapping[str, Any] | None = None,
    ) -> None:
        """Writes and commits a Ray dataset, as `rowsmith.ray.write_paimon` does. It overwrites if
        this call or the builder has a `static_partition`, as the builder's `overwrite` says."""
        if self._written_schema != self.table_pyarrow_schema:
            raise UnsupportedError("`write_ray` stores all columns; it takes no `with_write_type`")
        hooks = (self._blob_consumer, self._blob_factory, self.table._handle.blob_factory)
        if any(hook is not None for hook in hooks):
            raise UnsupportedError("`write_ray` takes no blob consumer and no reader factory")
        from rowsmith.ray._write import write_dataset

        table = self.table
        if self.executor == "fallback":
            table = table.copy({"rowsmith.executor": "fallback"})
        within = self.static_partition if static_partition is None else static_partition
        if within is None and overwrite:
            within = {}
        workers = (ray_remote_args, concurrency)
        write_dataset(dataset, table, self._writing, within, workers, hash_fixed_precluster)

    def close(self) -> None:
        """Drops unprepared rows. The files of prepared messages stay."""
        self.abort()

    def abort(self) -> None:
        """Drops unprepared rows and removes their files."""
        self._writer.abort()
        self._ended = "it is closed"

    def _adjusted(self, writing: Writing) -> Writing:
        return writing

    def _check_bucket(self, bucket: int) -> None:
        mode = self.table.bucket_mode()
        if mode == BucketMode.BUCKET_UNAWARE:
            raise InvalidInputError("a bucket can be given only for a table with buckets")
        count = self.table.options.bucket() if mode == BucketMode.HASH_FIXED else 2**31
        is_pending = mode == BucketMode.POSTPONE_MODE and bucket == BucketMode.POSTPONE_BUCKET.value
        if not is_pending and not 0 <= bucket < count:
            raise InvalidInputError(f"there is no bucket {bucket}; they go from 0 to {count - 1}")

    def _accepting(self) -> _native.Writer:
        if self._ended:
            raise StateError(f"the writer takes no more rows: {self._ended}")
        self._has_written = True
        return self._writer

    def _require_unwritten(self, action: str) -> None:
        if self._has_written or self._ended:
            raise StateError(f"a writer can {action} only before its first write")


class BatchTableWrite(TableWrite):
    """Prepares once."""

    batch_committed = False

    def prepare_commit(self) -> list[CommitMessage]:
        writer = self._accepting()
        self.batch_committed, self._ended = True, "a batch writer prepares once"
        return _wrap(self.table, writer.prepare())


class StreamTableWrite(TableWrite):
    """Prepares at each checkpoint."""

    def __init__(
        self, table: FileStoreTable, commit_user: str, *, restore_snapshot_id: int | None = None
    ) -> None:
        super().__init__(table, commit_user, restore_snapshot_id=restore_snapshot_id)

    def prepare_commit(self, commit_identifier: int) -> list[CommitMessage]:
        _identifier(commit_identifier)
        return _wrap(self.table, self._accepting().prepare())
