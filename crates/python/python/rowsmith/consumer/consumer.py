"""How far a reader has come."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Consumer:
    next_snapshot: int
    """The first snapshot that it has yet to read."""
