"""Reads."""

from __future__ import annotations

import itertools
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import ray

from rowsmith import _convert, _native
from rowsmith.common.predicate import Predicate
from rowsmith.errors import InvalidInputError
from rowsmith.ray import _shuffle
from rowsmith.ray._blobs import read_from
from rowsmith.ray._by_row_id import ROW_ID, ids_in, routed
from rowsmith.ray._driver import Driver, Target, open_table
from rowsmith.ray._workers import Workers
from rowsmith.read.plan import Split
from rowsmith.read.table_read import TableRead
from rowsmith.utils.range import Range

IDS_PER_READ = 64 << 10


def read_paimon(
    table_identifier: str,
    catalog_options: Mapping[str, Any],
    *,
    filter: Predicate | str | None = None,
    projection: Sequence[str] | None = None,
    limit: int | None = None,
    snapshot_id: int | None = None,
    tag_name: str | None = None,
    dynamic_options: Mapping[str, Any] | None = None,
    ray_remote_args: Mapping[str, Any] | None = None,
    concurrency: int | None = None,
    override_num_blocks: int | None = None,
    **read_args: Any,
) -> ray.data.Dataset:
    """A lazy dataset of the table as it is now. `filter` may also be SQL, and `read_args` go to
    `map_batches`."""
    if snapshot_id is not None and tag_name is not None:
        raise InvalidInputError("give a snapshot or a tag, not both")
    if isinstance(projection, Mapping):
        raise InvalidInputError("`projection` is a list of columns")
    pins = {"scan.snapshot-id": snapshot_id, "scan.tag-name": tag_name}
    pins = {key: value for key, value in pins.items() if value is not None}
    if twice := pins.keys() & (dynamic_options or {}).keys():
        raise InvalidInputError(f"`{twice.pop()}` is given as an argument and in `dynamic_options`")
    table = open_table(table_identifier, catalog_options).copy({**pins, **(dynamic_options or {})})
    driver = Driver(table, Workers(ray_remote_args, concurrency), override_num_blocks)
    query: dict[str, Any] = {"columns": projection, "limit": limit}
    query |= {"filters": [filter._expression]} if isinstance(filter, Predicate) else {"sql": filter}
    splits = [split.to_json() for split in driver.native.splits(query, driver.most_shares)]
    if not splits:
        return _no_rows(driver, query)
    more = task_options(ray_remote_args, concurrency, read_args)
    rows = _lazily(_tasks(splits, override_num_blocks), _read_splits, (driver.target,), more)
    return read_from(table, rows if limit is None else rows.limit(limit))


def of_splits(
    read: TableRead, splits: Sequence[Split], blocks: int | None, more: Mapping[str, Any]
) -> ray.data.Dataset:
    """What `read` gives for `splits`, from at most so many tasks."""
    if blocks is not None and blocks < 1:
        raise InvalidInputError(f"`override_num_blocks` must be at least 1, not {blocks}")
    if not splits:
        return read_from(read.table, ray.data.from_arrow(read.to_arrow([])))
    tasks = _tasks([pickle.dumps(split) for split in splits], blocks)
    rows = _lazily(tasks, _read_planned, (read,), more)
    limit = read._query.get("limit")
    return read_from(read.table, rows if limit is None else rows.limit(limit))


def task_options(
    remote_args: Mapping[str, Any] | None, concurrency: int | None, others: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments of `map_batches` for a read's tasks."""
    pool = {"compute": ray.data.TaskPoolStrategy(size=concurrency)} if concurrency else {}
    return {**(remote_args or {}), **others, **pool}


def read_by_row_id(
    target: str,
    row_ids: Any,
    catalog_options: Mapping[str, Any],
    *,
    projection: Sequence[str],
    row_id_col: str | None = None,
    dynamic_options: Mapping[str, Any] | None = None,
    num_partitions: int | None = None,
    ray_remote_args: Mapping[str, Any] | None = None,
) -> ray.data.Dataset:
    """A lazy dataset of `projection` and `_ROW_ID`, with each row that `row_ids` names once."""
    table = open_table(target, catalog_options).copy(dynamic_options or {})
    driver = Driver(table, Workers(ray_remote_args), num_partitions)
    query = {"columns": list(dict.fromkeys([*_convert.names(projection), ROW_ID]))}
    tasks = routed(driver, driver.native.plan(), row_ids, [row_id_col or ROW_ID])
    if not tasks:
        return _no_rows(driver, query)
    shares = [done.parts[0] for done in driver.workers.all(_with_ids, tasks, 1)]
    ids = ray.data.from_arrow_refs(shares)
    return read_from(table, _lazily(ids, _take, (driver.target, query), ray_remote_args or {}))


def process_row_id_ranges(
    target: str,
    catalog_options: Mapping[str, Any],
    *,
    rows_per_commit: int,
    processor: Callable[[list[Range]], None],
) -> None:
    """Calls `processor` with one run of whole file groups after another, each reaching that many
    rows. Unlike `backfill`, it leaves the commits to `processor`, and cannot resume."""
    if rows_per_commit < 1:
        raise InvalidInputError("`rows_per_commit` must be at least 1")
    plan = _native.Spread(open_table(target, catalog_options)._handle.native).plan_change(
        by_row_id=True
    )
    run, rows = [], 0
    for group in plan.groups():
        run.append(Range(group["first"], group["first"] + group["count"] - 1))
        rows += group["count"]
        if rows >= rows_per_commit:
            processor(run)
            run, rows = [], 0
    if run:
        processor(run)


def _with_ids(plan: str, references: list[Any], columns: list[str]) -> Any:
    ids = ids_in(references, columns).unique().sort()
    _native.Plan(plan).route(ids)
    listed = pa.LargeListArray.from_arrays([0, len(ids)], ids)
    return None, pa.table({"plan": [plan], "ids": listed})


def _no_rows(driver: Driver, query: Any) -> ray.data.Dataset:
    schema = pa.schema(driver.native.read({**query, "limit": 0}, None).schema())
    return read_from(driver.table, ray.data.from_arrow(schema.empty_table()))


def _tasks(splits: Sequence[str | bytes], most: int | None) -> ray.data.Dataset:
    count = min(len(splits), most or len(splits))
    ends = [len(splits) * block // count for block in range(count + 1)]
    blocks = [pa.table({"split": splits[start:end]}) for start, end in itertools.pairwise(ends)]
    return ray.data.from_arrow(blocks)


def _lazily(
    tasks: ray.data.Dataset,
    read: Callable[..., Iterator[pa.Table]],
    arguments: tuple[Any, ...],
    more: Mapping[str, Any],
) -> ray.data.Dataset:
    tasks.context.raise_original_map_exception = True
    return tasks.map_batches(
        read, fn_args=arguments, batch_size=None, batch_format="pyarrow", **more
    )


def _read_splits(tasks: pa.Table, target: Target) -> Iterator[pa.Table]:
    splits = [_native.Split(split) for split in tasks["split"].to_pylist()]
    yield from _blocks(target.open().read_splits(splits, None))


def _read_planned(tasks: pa.Table, read: TableRead) -> Iterator[pa.Table]:
    yield from _in_blocks(read._rows([pickle.loads(each) for each in tasks["split"].to_pylist()]))


def _take(tasks: pa.Table, target: Target, query: Any) -> Iterator[pa.Table]:
    for row, plan in enumerate(tasks["plan"].to_pylist()):
        table = target.share(plan)
        ids = tasks["ids"][row].values
        for start in range(0, len(ids), IDS_PER_READ):
            yield from _blocks(table.read(query, ids.slice(start, IDS_PER_READ)))


def _blocks(stream: _native.Stream) -> Iterator[pa.Table]:
    return _in_blocks(TableRead._source(stream))


def _in_blocks(rows: _convert.Source) -> Iterator[pa.Table]:
    yield rows.schema.empty_table()
    yield from map(pa.Table.from_batches, _shuffle.runs(rows.batches, lambda batch: batch.nbytes))
