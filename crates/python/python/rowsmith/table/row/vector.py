"""The value of a VECTOR column."""

from __future__ import annotations

import array
from collections.abc import Iterable, Iterator
from typing import Any


class Vector:
    """Numbers of one of the `array` module's types; by default, 32-bit floats."""

    def __init__(self, values: Iterable[float], typecode: str = "f") -> None:
        is_typed = isinstance(values, array.array)
        self._values: Any = values if is_typed else array.array(typecode, values)

    @staticmethod
    def from_list(values: Iterable[float], typecode: str = "f") -> Vector:
        return Vector(values, typecode)

    def to_list(self) -> list[float]:
        return list(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[float]:
        yield from self._values

    def __getitem__(self, index: int) -> float:
        return self._values[index]  # type: ignore[no-any-return]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vector) and self._values == other._values

    def __hash__(self) -> int:
        return hash(tuple(self._values))

    def __repr__(self) -> str:
        return f"Vector({self.to_list()})"

    def _as_cell(self) -> list[float]:
        return self.to_list()
