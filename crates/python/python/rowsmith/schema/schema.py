"""What a table looks like."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from rowsmith.errors import UnsupportedError
from rowsmith.schema.data_types import ArrayType, AtomicType, DataField, MapType, PyarrowFieldParser


class Schema:
    """Columns, keys and options. A catalog creates a table exactly so, with no option added."""

    def __init__(
        self,
        fields: Sequence[DataField] | None = None,
        partition_keys: Sequence[str] | None = None,
        primary_keys: Sequence[str] | None = None,
        options: Mapping[str, Any] | None = None,
        comment: str | None = None,
    ) -> None:
        self.fields = list(fields or ())
        self.partition_keys = list(partition_keys or ())
        self.primary_keys = list(primary_keys or ())
        self.options = dict(options or {})
        self.comment = comment

    @staticmethod
    def from_pyarrow_schema(
        pa_schema: pa.Schema,
        partition_keys: Sequence[str] | None = None,
        primary_keys: Sequence[str] | None = None,
        options: Mapping[str, Any] | None = None,
        comment: str | None = None,
    ) -> Schema:
        fields = PyarrowFieldParser.to_paimon_schema(pa_schema)
        # As in PyPaimon, wherever a table can have blobs.
        if str((options or {}).get("data-evolution.enabled")).lower() == "true":
            for field, given in zip(fields, pa_schema, strict=True):
                _mark_blobs(field, given.type)
        return Schema(fields, partition_keys, primary_keys, options, comment)


def _mark_blobs(field: DataField, given: pa.DataType) -> None:
    """Makes `large_binary` a BLOB: the column itself, or the values of its array or map."""
    of = field.type
    if pa.types.is_large_binary(given):
        field.type = AtomicType("BLOB", of.nullable)
    elif isinstance(of, ArrayType) and pa.types.is_large_binary(given.value_type):
        of.element = AtomicType("BLOB", of.element.nullable)
    elif isinstance(of, MapType) and pa.types.is_large_binary(given.item_type):
        of.value = AtomicType("BLOB", of.value.nullable)
    elif _has_inner_blob(given):
        raise UnsupportedError(
            f"column `{field.name}`: `large_binary` means BLOB, which can be inside only an array "
            "or a map's values; use `binary` for bytes"
        )


def _has_inner_blob(of: pa.DataType) -> bool:
    children = [of.field(index).type for index in range(of.num_fields)]
    return any(pa.types.is_large_binary(child) or _has_inner_blob(child) for child in children)


class _StoredSchema(Schema):
    """One version of a table's schema."""

    def __init__(self, file: dict[str, Any], overrides: Mapping[str, str]) -> None:
        fields = [DataField.from_dict(field) for field in file["fields"]]
        options = {**file["options"], **overrides}
        super().__init__(
            fields, file["partitionKeys"], file["primaryKeys"], options, file.get("comment")
        )
        self.id: int = file["id"]
        self.highest_field_id: int = file["highestFieldId"]
