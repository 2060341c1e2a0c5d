"""A database of a catalog."""

import dataclasses


@dataclasses.dataclass
class Database:
    name: str
    options: dict[str, str]
    comment: str | None = None
