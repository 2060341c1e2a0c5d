"""Staged changes on their way to a commit."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from rowsmith import _native
from rowsmith.schema.data_types import DataField, PyarrowFieldParser

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable


@dataclasses.dataclass(frozen=True)
class DataFileMeta:
    """A staged data file."""

    file_name: str
    file_size: int
    row_count: int
    first_row_id: int | None
    write_cols: list[str] | None


@dataclasses.dataclass(frozen=True)
class CommitMessage:
    """What one call staged for one bucket. It pickles, and committing it again changes nothing."""

    _json: str
    _partition_keys: list[DataField]

    @property
    def partition(self) -> tuple[Any, ...]:
        return _partition_values(self._field("partition"), self._partition_keys)

    @property
    def bucket(self) -> int:
        return int(self._field("bucket"))

    @property
    def total_buckets(self) -> int:
        return int(self._field("total_buckets"))

    @property
    def check_from_snapshot(self) -> int | None:
        return (self._field("baseline") or {}).get("id")

    @property
    def new_files(self) -> list[DataFileMeta]:
        return [_file_meta(file) for file in self._field("new_files")]

    def is_empty(self) -> bool:
        return not any(map(self._field, ("new_files", "deletions", "drops_partition")))

    def _field(self, name: str) -> Any:
        return json.loads(self._json)[name]


def _wrap(table: FileStoreTable, staged: Mapping[str, Any]) -> list[CommitMessage]:
    keys = table._partition_fields()
    return [CommitMessage(message, keys) for message in staged["messages"]]


def _partition_values(encoded: str, keys: Sequence[DataField]) -> tuple[Any, ...]:
    datums = _native.Table.partition_of(encoded, [key.to_dict() for key in keys])
    return _python_values(datums, keys)


def _python_values(datums: Sequence[Any], keys: Sequence[DataField]) -> tuple[Any, ...]:
    return tuple(map(_python_value, datums, PyarrowFieldParser.from_paimon_schema(keys).types))


def _file_meta(file: Mapping[str, Any]) -> DataFileMeta:
    keys = ("name", "size", "rows", "first_row_id", "write_columns")
    return DataFileMeta(*(file[key] for key in keys))


def _python_value(datum: Any, of: pa.DataType) -> Any:
    if datum == "Null":
        return None
    ((variant, value),) = datum.items()
    if variant == "Decimal":
        return decimal.Decimal(f"{value}e-{of.scale}")
    if variant == "Timestamp":
        epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc if of.tz else None)
        return epoch + datetime.timedelta(microseconds=value // 1000)
    return pa.scalar(value, of).as_py()
