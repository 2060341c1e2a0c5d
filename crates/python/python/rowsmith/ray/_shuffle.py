"""Moves rows between workers. The driver sees only references."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import ray

from rowsmith import _columns, _convert
from rowsmith._columns import Types
from rowsmith.errors import InvalidInputError
from rowsmith.ray._workers import Workers

BLOCK_BYTES = 128 << 20

Route: TypeAlias = Callable[[pa.RecordBatch], Sequence[Sequence[Any]]]
"""From the native module: a batch's rows for each part."""


class Block(NamedTuple):
    reference: Any
    size: int


def blocks(source: Any, types: Types = _columns.unknown) -> Iterator[Block]:
    """The blocks of a Ray dataset, or of local data, in order. None is empty."""
    if not isinstance(source, ray.data.Dataset):
        local = _convert.streamed(source, types).batches
        for _, alike in itertools.groupby(local, lambda batch: batch.schema):
            for batches in runs(alike, lambda batch: batch.nbytes):
                rows = pa.Table.from_batches(batches)
                yield from [Block(ray.put(rows), rows.nbytes)] if rows.num_rows else []
        return
    # Of rows with one key the last counts, so the order must be the dataset's.
    ordered = ray.data.Dataset.copy(source, _deep_copy=True)
    ordered.context.execution_options.preserve_order = True
    for bundle in ordered.iter_internal_ref_bundles():
        for reference, about in zip(bundle.block_refs, bundle.metadata, strict=True):
            yield from [Block(reference, about.size_bytes)] if about.num_rows != 0 else []


def runs(items: Iterable[Any], size: Callable[[Any], int]) -> Iterator[list[Any]]:
    """Consecutive `items` that together have about a block's size."""
    run, total = [], 0
    for item in items:
        run.append(item)
        total += size(item)
        if total >= BLOCK_BYTES:
            yield run
            run, total = [], 0
    yield from [run] if run else []


def fetch(references: Iterable[Any], columns: Sequence[str] | None = None) -> Iterator[Any]:
    """On a worker: the batches behind `references`, one block in memory at a time."""
    for reference in references:
        for batch in _convert.streamed(ray.get(reference)).batches:
            if missing := [name for name in columns or () if name not in batch.schema.names]:
                raise InvalidInputError(f"the source has no column `{missing[0]}`")
            yield batch if columns is None else batch.select(columns)


def scatter(batches: Iterable[pa.RecordBatch], route: Route, parts: int) -> tuple[Any, ...]:
    """On a worker: the result of a task that `exchange` runs."""
    routed: list[list[Any]] = [[] for _ in range(parts)]
    for batch in batches:
        for part, rows in zip(routed, route(batch), strict=True):
            part += rows
    return packed(routed)


def packed(parts: Sequence[Sequence[Any]]) -> tuple[Any, ...]:
    """Which parts have rows, and then each part."""
    tables = [pa.Table.from_batches(map(pa.record_batch, part)) if part else None for part in parts]
    return ([table is not None for table in tables], *tables)


def exchange(
    workers: Workers, task: Callable[..., Any], arguments: Iterable[Sequence[Any]], parts: int
) -> list[dict[int, Any]]:
    """Runs the calls of `task`, and gives each part the references to its rows, by call."""
    received: list[dict[int, Any]] = [{} for _ in range(parts)]
    for done in workers.all(task, arguments, parts):
        for part, has_rows, reference in zip(received, done.value, done.parts, strict=True):
            part.update({done.number: reference} if has_rows else {})
    return received


def shuffle(
    workers: Workers, given: Iterable[Block], parts: int, task: Callable[..., Any], *args: Any
) -> list[list[Any]]:
    """For each part, references to its rows in order. `task` gets a block's, and `args`."""
    if parts == 1:
        return [[block.reference for block in given]]
    arguments = (([block.reference], *args) for block in given)
    return [list(part.values()) for part in exchange(workers, task, arguments, parts)]
