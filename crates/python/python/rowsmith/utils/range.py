"""Consecutive row ids."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Range:
    """Row ids, with both ends."""

    from_: int
    to: int

    def count(self) -> int:
        return self.to - self.from_ + 1

    def contains(self, value: int) -> bool:
        return self.from_ <= value <= self.to

    def overlaps(self, other: "Range") -> bool:
        return self.from_ <= other.to and other.from_ <= self.to
