"""A condition on rows."""

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class Predicate:
    """Made by a `PredicateBuilder`, and evaluated in Rust."""

    _expression: Any
