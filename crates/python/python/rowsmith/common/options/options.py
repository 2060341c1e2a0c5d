"""Options by key."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from rowsmith import _convert


class Options(Mapping[str, str]):
    """Its values are the texts that were set. It knows no default."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self.data = _convert.options(data)

    def __getitem__(self, key: str) -> str:
        return self.data[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.data)

    def __len__(self) -> int:
        return len(self.data)

    def to_map(self) -> dict[str, str]:
        return self.data

    def contains(self, key: str) -> bool:
        return key in self.data

    def contains_key(self, key: str) -> bool:
        return key in self.data
