"""Cuts a plan down to a shard or a slice of its rows."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from rowsmith.read.plan import _PlannedSplit
from rowsmith.utils.range import Range


@dataclasses.dataclass(frozen=True)
class Shard:
    index: int
    count: int

    def places(self, rows: int) -> range:
        """Its places among so many rows. The first shards get one row more than the others."""
        each, rest = divmod(rows, self.count)
        start = self.index * each + min(self.index, rest)
        return range(start, start + each + (self.index < rest))


def joined(ranges: Iterable[Range]) -> tuple[Range, ...]:
    """The same row ids, in ranges that are ascending and apart."""
    runs: list[Range] = []
    for each in sorted(ranges, key=lambda each: each.from_):
        if runs and each.from_ <= runs[-1].to + 1:
            runs[-1] = Range(runs[-1].from_, max(runs[-1].to, each.to))
        elif each.count() > 0:
            runs.append(each)
    return tuple(runs)


def sliced(
    splits: Sequence[_PlannedSplit], places: range, has_row_ids: bool
) -> Iterator[_PlannedSplit]:
    """With the rows of `splits` in a line, those at `places`."""
    counts = [split.row_count for split in splits]
    for split, count, own in zip(splits, counts, _shares(counts, places), strict=True):
        if len(own) == count:
            yield split
        elif own and has_row_ids:
            yield dataclasses.replace(split, _ranges=_ids_at(split._own_ranges(), own))
        elif own:
            yield dataclasses.replace(split, _window=own)


def _ids_at(ranges: Sequence[Range], places: range) -> tuple[Range, ...]:
    shares = _shares([each.count() for each in ranges], places)
    pairs = zip(ranges, shares, strict=True)
    return joined(
        Range(ids.from_ + own.start, ids.from_ + own.stop - 1) for ids, own in pairs if own
    )


def _shares(sizes: Iterable[int], places: range) -> Iterator[range]:
    """For each of some parts in a line, its own places that are among `places`."""
    before = 0
    for size in sizes:
        yield range(max(places.start - before, 0), min(places.stop - before, size))
        before += size
