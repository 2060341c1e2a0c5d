"""The value of a VARIANT column."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from rowsmith.data import _tree

_ARROW_TYPE = pa.struct([pa.field(name, pa.binary(), False) for name in ("value", "metadata")])


class GenericVariant:
    """A value in Parquet's variant encoding. It may stand in any column of Python values."""

    def __init__(self, value: bytes, metadata: bytes) -> None:
        self._value = bytes(value)
        self._metadata = bytes(metadata)

    @classmethod
    def from_python(cls, obj: Any) -> GenericVariant:
        """Takes JSON's values, decimals, bytes, UUIDs, dates and datetimes."""
        return cls(*_tree.encode(_tree.of_python(obj)))

    @classmethod
    def from_arrow_struct(cls, d: Mapping[str, bytes]) -> GenericVariant:
        """Wraps a cell of a column that was read."""
        return cls(d["value"], d["metadata"])

    @classmethod
    def to_arrow_array(cls, variants: Iterable[GenericVariant | None]) -> pa.Array:
        return pa.array([None if v is None else v._as_cell() for v in variants], _ARROW_TYPE)

    def value(self) -> bytes:
        return self._value

    def metadata(self) -> bytes:
        return self._metadata

    def to_python(self) -> Any:
        return _tree.to_python(_tree.decode(self._value, self._metadata))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GenericVariant) and self._as_cell() == other._as_cell()

    def __hash__(self) -> int:
        return hash((self._value, self._metadata))

    def __repr__(self) -> str:
        return f"GenericVariant({self.to_python()!r})"

    def _as_cell(self) -> dict[str, bytes]:
        return {"value": self._value, "metadata": self._metadata}
