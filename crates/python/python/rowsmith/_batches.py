"""One snapshot's rows in batches, shared out and shuffled for a training loop."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import random
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from rowsmith._handle import Handle
from rowsmith._reading import Reading, SplitReading
from rowsmith._split import Split
from rowsmith.errors import InvalidInputError

_SHUFFLED_BYTES = 64 << 20
_SPLITS_AT_ONCE = 4
_MARKS = 1 << 32
_GOLDEN_STEP = 0x9E3779B9
"""Each row of a split has a mark, this far past the last. That spreads any run of rows evenly."""


@dataclasses.dataclass(frozen=True)
class _Piece:
    """The rows of a split whose marks are in a range."""

    split: Split
    marks: range


class Batches:
    """From `Table.batches`. Each pass gives the same rows. It pickles."""

    def __init__(
        self,
        reading: Reading,
        batch_size: int,
        shuffle: bool,
        seed: int | None,
        shard: tuple[int, int],
    ) -> None:
        index, count = shard
        if batch_size < 1:
            raise InvalidInputError(f"a batch has at least one row, not {batch_size}")
        if not 0 <= index < count:
            raise InvalidInputError(f"a shard is (index, count) with 0 <= index < count: {shard}")
        self.schema: pa.Schema = reading.describe()
        self._handle: Handle = reading.handle
        self._splits = reading.splits(at_least=max(count, _SPLITS_AT_ONCE) * _SPLITS_AT_ONCE)
        self._batch_size = batch_size
        self._shuffles = shuffle
        self._shard = shard
        self.seed = seed
        """What decides the order of a shuffled pass. Set it before each epoch to repeat a run."""
        # In an old PyTorch it is no abstract class.
        if (torch := _torch_data()) and hasattr(torch.IterableDataset, "register"):
            torch.IterableDataset.register(Batches)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        index, count = worker_shard(self._shard)
        pieces = list(_pieces(self._splits, index, count))
        if not self._shuffles:
            rows = itertools.chain.from_iterable(map(self._read, pieces))
            return _of_size(rows, self._batch_size)
        chance = random.Random(None if self.seed is None else f"{self.seed}/{index}/{count}")
        chance.shuffle(pieces)
        return _of_size(_shuffled(_in_turn(map(self._read, pieces)), chance), self._batch_size)

    def _read(self, piece: _Piece) -> Iterator[pa.RecordBatch]:
        import pyarrow.compute as pc

        seen = 0
        stream = SplitReading(self._handle, [piece.split])()
        for rows in map(pa.record_batch, iter(stream.next_batch, None)):
            if piece.marks == range(_MARKS):
                yield rows
                continue
            steps = pa.repeat(pa.scalar(_GOLDEN_STEP, pa.uint32()), rows.num_rows)
            start = pa.scalar(seen * _GOLDEN_STEP % _MARKS, pa.uint32())
            marks = pc.cumulative_sum(steps, start=start).cast(pa.int64())
            is_past_start = pc.greater_equal(marks, piece.marks.start)
            yield rows.filter(pc.and_(is_past_start, pc.less(marks, piece.marks.stop)))
            seen += rows.num_rows


def worker_shard(shard: tuple[int, int]) -> tuple[int, int]:
    """This process's part of `shard`, which the workers of a `DataLoader` share."""
    index, count = shard
    if (torch := _torch_data()) and (worker := torch.get_worker_info()):
        return index * worker.num_workers + worker.id, count * worker.num_workers
    return shard


def _torch_data() -> Any:
    return sys.modules.get("torch.utils.data")


def _pieces(splits: list[Split], index: int, count: int) -> Iterator[_Piece]:
    """With the stored rows of all `splits` in a line, the part `index` of `count` equal ones."""
    total = sum(split.stored_rows for split in splits)
    before = 0
    for split in splits:
        if rows := split.stored_rows:
            ends = [(total * part - before * count) * _MARKS for part in (index, index + 1)]
            start, stop = (min(max(end // (rows * count), 0), _MARKS) for end in ends)
            if start < stop:
                yield _Piece(split, range(start, stop))
            before += rows


def _in_turn(streams: Iterator[Iterator[pa.RecordBatch]]) -> Iterator[pa.RecordBatch]:
    """The batches of a few streams at a time, one from each in turn."""
    active = collections.deque(itertools.islice(streams, _SPLITS_AT_ONCE))
    while active:
        stream = active.popleft()
        rows = next(stream, None)
        if rows is None:
            active.extend(itertools.islice(streams, 1))
        else:
            active.append(stream)
            yield rows


def _shuffled(batches: Iterable[pa.RecordBatch], chance: random.Random) -> Iterator[pa.RecordBatch]:
    import pyarrow.compute as pc

    def mixed(held: list[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        rows = pa.Table.from_batches(held)
        held.clear()
        ranks = pc.random(rows.num_rows, initializer=chance.getrandbits(62))
        yield from rows.take(pc.sort_indices(ranks)).to_batches()

    held: list[pa.RecordBatch] = []
    size = 0
    for rows in batches:
        held.append(rows)
        # A row's rank and place take 16 bytes.
        size += rows.nbytes + 16 * rows.num_rows
        if size >= _SHUFFLED_BYTES:
            yield from mixed(held)
            size = 0
    if held:
        yield from mixed(held)


def _of_size(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    """Batches of `size` rows, and a last one with the rest. They are copies, since a slice would
    take all the rows around it through a pickle."""
    held: list[pa.RecordBatch] = []
    missing = size
    for rows in batches:
        start = 0
        while start < rows.num_rows:
            taken = min(missing, rows.num_rows - start)
            held.append(rows.slice(start, taken))
            start += taken
            missing -= taken
            if not missing:
                yield pa.concat_batches(held)
                held = []
                missing = size
    if held:
        yield pa.concat_batches(held)
