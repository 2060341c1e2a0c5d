"""Splits as datasets for PyTorch's `DataLoader`."""

from __future__ import annotations

import functools
import importlib
import itertools
import os
import random
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from rowsmith import _batches
from rowsmith.errors import InvalidInputError, UnsupportedError

if TYPE_CHECKING:
    from rowsmith.read.plan import Split
    from rowsmith.read.table_read import TableRead

Items: TypeAlias = Callable[[Iterator[pa.RecordBatch]], Iterator[Any]]
"""Makes what a dataset gives out of its batches."""


class InMemory:
    """Rows as dictionaries, by their place."""

    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return int(self._rows.num_rows)

    def __getitem__(self, index: int) -> Any:
        return self._rows.slice(range(len(self))[index], 1).to_pylist()[0]


class Streamed:
    """Each worker of each rank reads its own splits. With a `seed`, it shuffles them."""

    def __init__(
        self,
        read: TableRead,
        splits: list[Split],
        items: Items,
        seed: int | None,
        rank: tuple[int, int],
    ) -> None:
        self._read = read
        self._splits = splits
        self._items = items
        self._seed = seed
        self._rank = rank
        self._epoch = 0
        importlib.import_module("torch.utils.data").IterableDataset.register(Streamed)

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass shuffle in another order. Persistent workers do not hear of it."""
        self._epoch = epoch

    def __iter__(self) -> Iterator[Any]:
        index, count = _batches.worker_shard(self._rank)
        if self._read._query.get("limit") is not None:
            # A limit holds for all rows together, so one reader takes them.
            parts = [self._splits] if index == 0 else []
        else:
            parts = [[split] for split in self._splits[index::count]]
        chance = random.Random(f"{self._seed}/{self._epoch}/{index}")
        if self._seed is not None:
            chance.shuffle(parts)
        streams = (self._read._rows(part).batches for part in parts)
        if self._seed is None:
            return self._items(itertools.chain.from_iterable(streams))
        return self._items(_batches._shuffled(_batches._in_turn(streams), chance))


def items(
    batch_format: str, size: int | None, convert: Callable[[pa.RecordBatch], Any] | None
) -> Items:
    if batch_format not in ("row", "pyarrow", "torch"):
        raise InvalidInputError(f"`batch_format` is row, pyarrow or torch, not {batch_format!r}")
    if size is not None and (size < 1 or batch_format == "row"):
        raise InvalidInputError("`batch_size` is at least 1, and is for the formats of batches")
    if convert is not None and batch_format != "torch":
        raise InvalidInputError("`to_tensor_fn` is for the format `torch`")
    if convert is None and batch_format == "torch":
        raise UnsupportedError("the format `torch` needs a `to_tensor_fn`")
    return _rows if batch_format == "row" else functools.partial(_converted, size, convert)


def rank(detects: bool, index: int | None, count: int | None) -> tuple[int, int]:
    """This process's index among those that train, and their count."""
    if index is None and count is None:
        return _detected_rank() if detects else (0, 1)
    if index is None or count is None or not 0 <= index < count:
        raise InvalidInputError(f"there is no rank {index} among {count}")
    return index, count


def _detected_rank() -> tuple[int, int]:
    distributed = importlib.import_module("torch.distributed")
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def _rows(batches: Iterator[pa.RecordBatch]) -> Iterator[Any]:
    return (row for batch in batches for row in batch.to_pylist())


def _converted(
    size: int | None,
    convert: Callable[[pa.RecordBatch], Any] | None,
    batches: Iterator[pa.RecordBatch],
) -> Iterator[Any]:
    sized = batches if size is None else _batches._of_size(batches, size)
    return sized if convert is None else map(convert, sized)
