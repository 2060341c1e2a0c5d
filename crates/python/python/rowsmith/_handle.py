"""A native table that pickles, as its place and options."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from rowsmith import _convert, _native


@dataclasses.dataclass(frozen=True)
class Handle:
    native: _native.Table
    options: dict[str, str]

    @classmethod
    def open(cls, location: str, options: Mapping[str, Any] | None) -> Handle:
        spelled = _convert.options(options)
        return cls(_native.Session(spelled, None).open(location), spelled)

    def with_options(self, options: Mapping[str, Any]) -> Handle:
        """Overrides more options. None takes an override back."""
        merged = {**self.options, **options}
        kept = {key: value for key, value in merged.items() if value is not None}
        return self.open(self.native.location(), kept)

    def __reduce__(self) -> tuple[Any, ...]:
        return Handle.open, (self.native.location(), self.options)
