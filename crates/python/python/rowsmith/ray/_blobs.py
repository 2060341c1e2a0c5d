"""Fetches blobs on the workers that use them, so that only descriptors move through a dataset."""

from __future__ import annotations

import concurrent.futures
import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import ray

from rowsmith import _convert
from rowsmith.common.file_io import FileIO
from rowsmith.errors import InvalidInputError
from rowsmith.table.file_store_table import FileStoreTable
from rowsmith.table.row.blob import Blob

_TABLE = "_rowsmith_table"


def read_from(table: FileStoreTable, dataset: ray.data.Dataset) -> ray.data.Dataset:
    """Notes on `dataset` whose blobs it has. Datasets that are made from it do not know."""
    setattr(dataset, _TABLE, table)
    return dataset


def map_with_blobs(
    dataset: ray.data.Dataset,
    columns: str | Iterable[str],
    fn: Callable[..., Any],
    *,
    file_io: FileIO | None = None,
    all_blob_columns: Sequence[str] | None = None,
    map_blob_columns: Sequence[str] | None = None,
    array_blob_columns: Sequence[str] | None = None,
    parallelism: int = 64,
    batch_size: int | None = 1024,
    blob_uri_affinity: bool = False,
    prefetch_bytes: int = 64 * 1024 * 1024,
    fn_kwargs: Mapping[str, Any] | None = None,
    ray_remote_args: Mapping[str, Any] | None = None,
    **map_args: Any,
) -> ray.data.Dataset:
    """Maps batches with `fn(rows, blobs)`, which gets a table without the blob columns, and for
    each of `columns` a list of their bytes.

    Unless `dataset` comes straight from a read, it needs the table's `file_io` and the names of
    `all_blob_columns`. Arrays and maps of blobs are told by their types. Rows stay in their order,
    whatever `blob_uri_affinity` says.
    """
    table: FileStoreTable | None = getattr(dataset, _TABLE, None)
    if table is not None:
        file_io = file_io or table.file_io
        all_blob_columns = all_blob_columns or [field.name for field in table._blob_fields()]
    if file_io is None or all_blob_columns is None:
        raise InvalidInputError("give the table's `file_io` and the names of `all_blob_columns`")
    names = _convert.names(columns)
    if not names or not set(names) <= set(all_blob_columns):
        raise InvalidInputError(f"`columns` must be some of the blob columns {all_blob_columns}")
    if parallelism < 1 or map_args.pop("batch_format", "pyarrow") != "pyarrow":
        raise InvalidInputError("`parallelism` is at least 1, and `batch_format` is pyarrow")
    mapper = _Mapper(file_io, names, list(all_blob_columns), parallelism, fn, dict(fn_kwargs or {}))
    more = {**(ray_remote_args or {}), **map_args}
    return dataset.map_batches(mapper.apply, batch_format="pyarrow", batch_size=batch_size, **more)


@dataclasses.dataclass(frozen=True)
class _Mapper:
    file_io: FileIO
    columns: list[str]
    all_columns: list[str]
    parallelism: int
    function: Callable[..., Any]
    arguments: dict[str, Any]

    def apply(self, rows: pa.Table) -> Any:
        if missing := [name for name in self.columns if name not in rows.column_names]:
            raise InvalidInputError(f"the dataset has no column `{missing[0]}`")
        with concurrent.futures.ThreadPoolExecutor(self.parallelism) as pool:
            blobs = {n: list(pool.map(self._fetched, rows[n].to_pylist())) for n in self.columns}
        others = [name for name in rows.column_names if name not in self.all_columns]
        result = self.function(rows.select(others), blobs, **self.arguments)
        if result is None:
            raise InvalidInputError("the function must return a batch, such as an empty table")
        return result

    def _fetched(self, cell: Any) -> Any:
        if isinstance(cell, list):
            return [self._fetched(each) for each in cell]
        if isinstance(cell, tuple):
            key, value = cell
            return key, self._fetched(value)
        blob = Blob.from_bytes(cell, self.file_io)
        return None if blob is None else blob.to_data()
