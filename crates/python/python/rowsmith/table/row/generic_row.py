"""One row of Python values."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from rowsmith import _columns
from rowsmith.errors import InvalidInputError
from rowsmith.schema.data_types import DataField
from rowsmith.table.row.row_kind import RowKind


@dataclasses.dataclass
class GenericRow:
    values: Sequence[Any]
    fields: Sequence[DataField]
    row_kind: RowKind = RowKind.INSERT

    def __len__(self) -> int:
        return len(self.values)

    def get_field(self, pos: int) -> Any:
        return self.values[pos]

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
