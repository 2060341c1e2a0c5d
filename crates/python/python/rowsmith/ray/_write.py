"""New rows."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from rowsmith import _convert, _native
from rowsmith._writing import Writing
from rowsmith.errors import InvalidInputError
from rowsmith.ray import _shuffle
from rowsmith.ray._driver import Driver, Staged, Target, open_table
from rowsmith.ray._workers import Workers
from rowsmith.table.bucket_mode import BucketMode
from rowsmith.table.file_store_table import FileStoreTable
from rowsmith.write.postpone_bucket import PostponeBucketPlanner


@dataclasses.dataclass(frozen=True)
class PaimonWriteResult:
    row_count: int
    snapshot_id: int


def write_paimon(
    dataset: Any,
    table_identifier: str,
    catalog_options: Mapping[str, Any],
    *,
    overwrite: bool = False,
    concurrency: int | None = None,
    ray_remote_args: Mapping[str, Any] | None = None,
    hash_fixed_precluster: str = "auto",
) -> PaimonWriteResult | None:
    """Writes `dataset` in one snapshot, and returns None if that needs none.

    Rows are always shuffled so that each bucket has one writer. `hash_fixed_precluster="off"`
    only makes a postpone table get pending files instead of real buckets.
    """
    table = open_table(table_identifier, catalog_options)._for_writing()
    within: dict[str, Any] | None = {} if overwrite else None
    workers = (ray_remote_args, concurrency)
    return write_dataset(dataset, table, Writing(), within, workers, hash_fixed_precluster)


def write_dataset(
    dataset: Any,
    table: FileStoreTable,
    writing: Writing,
    within: Mapping[str, Any] | None,
    workers: tuple[Mapping[str, Any] | None, int | None],
    hash_fixed_precluster: str,
) -> PaimonWriteResult | None:
    """Appends, or overwrites `within` the partitions with these values. `workers` are the remote
    arguments and the concurrency."""
    if hash_fixed_precluster not in ("auto", "off", "map_groups"):
        raise InvalidInputError("`hash_fixed_precluster` is auto, off or map_groups")
    driver = Driver(table, Workers(*workers))
    driver.user = writing.user or driver.user
    overwrite = within is not None
    writing = dataclasses.replace(writing, user=driver.user, overwrites=overwrite)
    blocks = _shuffle.blocks(dataset, table._handle.types())
    if table.bucket_mode() == BucketMode.BUCKET_UNAWARE:
        plan = driver.spread.plan_write(overwrite, 1)[0].to_json()
        runs = _shuffle.runs(blocks, lambda block: block.size)
        staged = driver.stage(_write, ((plan, writing, [b.reference for b in r]) for r in runs))
    else:
        staged = _write_buckets(driver, list(blocks), writing, hash_fixed_precluster != "off")
    replaced = None if within is None else {"AutoWithin": _convert.partition(within)}
    result = driver.commit(staged, replaced)
    return None if result.snapshot is None else PaimonWriteResult(result.rows, result.snapshot)


def _write_buckets(
    driver: Driver, blocks: Sequence[_shuffle.Block], writing: Writing, is_real: bool
) -> Staged:
    table, shares = driver.table, driver.most_shares
    option = table.table_schema.options.get("postpone.batch-write-fixed-bucket", "true")
    is_real = writing.real_buckets or (is_real and option.lower() == "true")
    if table.bucket_mode() == BucketMode.POSTPONE_MODE and is_real and writing.bucket_plan is None:
        counts = _plan_buckets(driver, blocks, writing.overwrites)
        writing = dataclasses.replace(writing, real_buckets=True, bucket_plan=counts)
    plans = driver.spread.plan_write(writing.overwrites, shares)
    routing = (driver.target, writing.bucket_plan, shares)
    parts = _shuffle.shuffle(driver.workers, blocks, shares, _by_bucket, *routing)
    tasks = zip(plans, parts, strict=True)
    return driver.stage(_write, ((plan.to_json(), writing, part) for plan, part in tasks if part))


def _plan_buckets(
    driver: Driver, blocks: Sequence[_shuffle.Block], overwrites: bool
) -> pa.RecordBatch:
    rows, sizes = collections.Counter[Any](), collections.Counter[Any]()
    for done in driver.workers.each(_measure, ((driver.target, [b.reference]) for b in blocks)):
        for partition, (count, size) in done.value.items():
            rows[partition] += count
            sizes[partition] += size
    planner = PostponeBucketPlanner(driver.table, {} if overwrites else None)
    return planner.plan({each: (rows[each], sizes[each]) for each in rows}).to_arrow(driver.table)


def _measure(target: Target, references: list[Any]) -> Any:
    # With its counts given, a planner reads no snapshot.
    planner = PostponeBucketPlanner(open_table(target.name, target.options), {})
    return planner.input_partition_stats(_shuffle.fetch(references))


def _by_bucket(references: list[Any], target: Target, counts: Any, shares: int) -> Any:
    router = _native.Spread(target.open()).bucket_router(counts)
    return _shuffle.scatter(_shuffle.fetch(references), lambda b: router.route(b, shares), shares)


def _write(target: Target, plan: str, writing: Writing, references: list[Any]) -> Any:
    writer = target.share(plan).writer(writing)
    try:
        for batch in _shuffle.fetch(references):
            writer.write(batch)
        return writer.prepare()
    finally:
        writer.abort()
