"""Paimon's types, as schema files spell them."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from rowsmith import _native

_NOT_NULL = " NOT NULL"


class DataType(abc.ABC):
    """A type, with whether it admits null."""

    def __init__(self, nullable: bool = True) -> None:
        self.nullable = nullable

    @abc.abstractmethod
    def to_dict(self) -> Any:
        """The type as a schema file holds it."""

    @classmethod
    def from_dict(cls, data: Any) -> DataType:
        spelling = data if isinstance(data, str) else data["type"]
        nullable = not spelling.endswith(_NOT_NULL)
        if isinstance(data, str):
            return AtomicType(spelling.removesuffix(_NOT_NULL), nullable)
        if "fields" in data:
            return RowType(nullable, [DataField.from_dict(field) for field in data["fields"]])
        if "key" in data:
            return MapType(nullable, cls.from_dict(data["key"]), cls.from_dict(data["value"]))
        element = cls.from_dict(data["element"])
        if "length" in data:
            return VectorType(nullable, element, data["length"])
        return (ArrayType if spelling.startswith("ARRAY") else MultisetType)(nullable, element)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DataType) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        return self._spelled(self._name())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    @abc.abstractmethod
    def _name(self) -> str: ...

    def _spelled(self, name: str) -> str:
        return name if self.nullable else name + _NOT_NULL


class AtomicType(DataType):
    """A type without others inside it, such as `BIGINT` or `DECIMAL(10, 2)`."""

    def __init__(self, type: str, nullable: bool = True) -> None:
        super().__init__(nullable)
        self.type = type

    def to_dict(self) -> Any:
        return str(self)

    def _name(self) -> str:
        return self.type


class _Collection(DataType):
    _KEYWORD: str

    def __init__(self, nullable: bool, element_type: DataType) -> None:
        super().__init__(nullable)
        self.element = element_type

    def to_dict(self) -> Any:
        return {"type": self._spelled(self._KEYWORD), "element": self.element.to_dict()}

    def _name(self) -> str:
        return f"{self._KEYWORD}<{self.element}>"


class ArrayType(_Collection):
    """A list."""

    _KEYWORD = "ARRAY"


class MultisetType(_Collection):
    """Elements with their counts."""

    _KEYWORD = "MULTISET"


class VectorType(_Collection):
    """A list of `length` numbers."""

    _KEYWORD = "VECTOR"

    def __init__(self, nullable: bool, element_type: DataType, length: int) -> None:
        super().__init__(nullable, element_type)
        self.length = length

    def to_dict(self) -> Any:
        return {**super().to_dict(), "length": self.length}

    def _name(self) -> str:
        return f"VECTOR<{self.element}, {self.length}>"


class MapType(DataType):
    """Keys with their values."""

    def __init__(self, nullable: bool, key_type: DataType, value_type: DataType) -> None:
        super().__init__(nullable)
        self.key = key_type
        self.value = value_type

    def to_dict(self) -> Any:
        return {
            "type": self._spelled("MAP"),
            "key": self.key.to_dict(),
            "value": self.value.to_dict(),
        }

    def _name(self) -> str:
        return f"MAP<{self.key}, {self.value}>"


class RowType(DataType):
    """Named fields."""

    def __init__(self, nullable: bool, fields: Sequence[DataField]) -> None:
        super().__init__(nullable)
        self.fields = list(fields)

    def get_field_index(self, field_name: str) -> int:
        return [field.name for field in self.fields].index(field_name)

    def to_dict(self) -> Any:
        return {"type": self._spelled("ROW"), "fields": [field.to_dict() for field in self.fields]}

    def _name(self) -> str:
        return f"ROW<{', '.join(f'{field.name}: {field.type}' for field in self.fields)}>"


@dataclasses.dataclass
class DataField:
    """A column, or a field of a `RowType`. A table gives ids of its own to new fields."""

    id: int
    name: str
    type: DataType
    description: str | None = None
    default_value: str | None = None

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> DataField:
        of = DataType.from_dict(data["type"])
        return cls(data["id"], data["name"], of, data.get("description"), data.get("defaultValue"))

    def to_dict(self) -> dict[str, Any]:
        optional = {"description": self.description, "defaultValue": self.default_value}
        given = {key: value for key, value in optional.items() if value is not None}
        return {"id": self.id, "name": self.name, "type": self.type.to_dict(), **given}


class PyarrowFieldParser:
    """Converts between Paimon's types and Arrow's."""

    @staticmethod
    def from_paimon_type(data_type: DataType) -> pa.DataType:
        return PyarrowFieldParser.from_paimon_field(DataField(0, "value", data_type)).type

    @staticmethod
    def from_paimon_field(data_field: DataField) -> pa.Field:
        return PyarrowFieldParser.from_paimon_schema([data_field]).field(0)

    @staticmethod
    def from_paimon_schema(data_fields: Sequence[DataField]) -> pa.Schema:
        schema = pa.schema(_native.arrow_schema([field.to_dict() for field in data_fields]))
        return pa.schema(map(_described, schema, data_fields))

    @staticmethod
    def to_paimon_type(pa_type: pa.DataType, nullable: bool) -> DataType:
        return PyarrowFieldParser.to_paimon_field(0, pa.field("value", pa_type, nullable)).type

    @staticmethod
    def to_paimon_field(field_idx: int, pa_field: pa.Field) -> DataField:
        (column,) = _native.columns_for(pa.schema([pa_field]))
        description = (pa_field.metadata or {}).get(b"description", b"").decode() or None
        return DataField(field_idx, pa_field.name, DataType.from_dict(column["type"]), description)

    @staticmethod
    def to_paimon_schema(pa_schema: pa.Schema) -> list[DataField]:
        return [PyarrowFieldParser.to_paimon_field(*each) for each in enumerate(pa_schema)]


def _described(arrow: pa.Field, field: DataField) -> pa.Field:
    """`arrow` with the descriptions of `field` and of the fields of its row."""
    if isinstance(field.type, RowType):
        arrow = arrow.with_type(pa.struct(map(_described, arrow.type, field.type.fields)))
    return arrow.with_metadata({"description": field.description}) if field.description else arrow
