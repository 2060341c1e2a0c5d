"""One row of Python values."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from rowsmith import _columns
from rowsmith.errors import InvalidInputError
from rowsmith.schema.data_types import AtomicType, DataField, VectorType
from rowsmith.table.row.blob import Blob, BlobData, _UriReader
from rowsmith.table.row.row_kind import RowKind
from rowsmith.table.row.vector import Vector

_TYPECODES = {
    "BOOLEAN": "b",
    "TINYINT": "b",
    "SMALLINT": "h",
    "INT": "i",
    "BIGINT": "q",
    "FLOAT": "f",
    "DOUBLE": "d",
}


@dataclasses.dataclass
class GenericRow:
    values: Sequence[Any]
    fields: Sequence[DataField]
    row_kind: RowKind = RowKind.INSERT
    _file_io: _UriReader | None = dataclasses.field(
        default=None, init=False, repr=False, compare=False
    )
    """What reads its blobs, if they were read as descriptors."""

    def __len__(self) -> int:
        return len(self.values)

    def get_field(self, pos: int) -> Any:
        return self.values[pos]

    def get_blob(self, pos: int) -> Blob | None:
        """With `blob-as-descriptor`, its bytes are fetched only when they are read."""
        value = self.values[pos]
        if isinstance(value, Blob):
            return value
        of = self.fields[pos].type
        if not isinstance(of, AtomicType) or of.type != "BLOB":
            raise TypeError(f"column `{self.fields[pos].name}` is {of}, not BLOB")
        if value is not None and self._file_io is None:
            return BlobData(value)
        return Blob.from_descriptor_bytes(value, self._file_io)

    def get_vector(self, pos: int) -> Vector | None:
        value = self.values[pos]
        of = self.fields[pos].type
        if isinstance(value, Vector):
            return value
        if not isinstance(of, VectorType):
            raise TypeError(f"column `{self.fields[pos].name}` is {of}, not VECTOR")
        element = str(of.element).removesuffix(" NOT NULL")
        return None if value is None else Vector(value, _TYPECODES[element])

    def get_row_kind(self) -> RowKind:
        return self.row_kind

    def to_dict(self) -> dict[str, Any]:
        return {field.name: value for field, value in zip(self.fields, self.values, strict=True)}


def _batch(rows: Sequence[GenericRow], schema: pa.Schema, kinds: bool = False) -> pa.RecordBatch:
    """The columns of `schema` out of `rows` and, with `kinds`, their kinds."""
    numbers = [row.get_row_kind().value for row in rows]
    if not kinds and {RowKind.UPDATE_BEFORE.value, RowKind.DELETE.value} & {*numbers}:
        raise InvalidInputError(
            "only a primary-key table's writer takes a row that retracts another"
        )
    named = [row.to_dict() for row in rows]
    types = _columns.types_in(schema)
    columns = {}
    for field in schema:
        if any(field.name not in row for row in named):
            raise InvalidInputError(f"a row lacks column `{field.name}`")
        values = [row[field.name] for row in named]
        columns[field.name] = _columns.whole(field.name, values, types)
    if kinds and any(numbers):
        columns["_VALUE_KIND"] = pa.array(numbers, pa.int8())
    return pa.record_batch(columns)
