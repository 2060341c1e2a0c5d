"""Upsert and MERGE.

Each source row is first brought to the shares that have its key. Then every share runs the same
change as a single machine would, on its own groups or buckets.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from rowsmith import _convert, _mentions, _merge, _native, _values
from rowsmith._columns import Types
from rowsmith._results import Result
from rowsmith.errors import InvalidInputError
from rowsmith.ray import _shuffle
from rowsmith.ray._by_row_id import ROW_ID
from rowsmith.ray._driver import Driver, Staged, Target, open_table
from rowsmith.ray._read import read_paimon
from rowsmith.ray._workers import Workers


@dataclasses.dataclass(frozen=True)
class _Keys:
    target: Target
    pairs: list[dict[str, Any]]
    is_upsert: bool

    def router(self) -> _native.KeyRouter:
        return _native.Spread(self.target.open()).key_router(self.pairs, self.is_upsert)


class _Routed(NamedTuple):
    plan: _native.Plan
    shares: list[str]
    parts: list[list[Any]]
    """For each share, references to its source rows."""


_Blocks: TypeAlias = Callable[[], list[_shuffle.Block]]
"""Runs the source, once the plan has been made."""


def upsert(
    target: str,
    source: Any,
    catalog_options: Mapping[str, Any],
    *,
    on: str | Sequence[str],
    columns: str | Sequence[str] | None = None,
    num_partitions: int | None = None,
    ray_remote_args: Mapping[str, Any] | None = None,
) -> Result:
    """As `Table.upsert`."""
    driver = Driver(open_table(target, catalog_options), Workers(ray_remote_args), num_partitions)
    keys = _Keys(driver.target, _merge.keys(on), True)
    updated = None if columns is None else _convert.names(columns)
    change = functools.partial(_upsert, _convert.names(on), updated)
    return _run(driver, keys, _shuffle.blocks(source, driver.table._handle.types()), change)


def merge_into(
    target: str,
    source: Any,
    catalog_options: Mapping[str, Any],
    *,
    on: _merge.On,
    when_matched: Sequence[_merge.WhenMatched] = (),
    when_not_matched: Sequence[_merge.WhenNotMatched] = (),
    num_partitions: int | None = None,
    ray_remote_args: Mapping[str, Any] | None = None,
    concurrency: int | None = None,
    read_columns: Sequence[str] | None = None,
) -> dict[str, int]:
    """As `Table.merge`. `source` may name a table. If that is `target`, on `_ROW_ID`, there is no
    join, and the values of a single update clause may be functions of `read_columns`."""
    table = open_table(target, catalog_options)
    driver = Driver(table, Workers(ray_remote_args, concurrency), num_partitions)
    keys = _Keys(driver.target, _merge.keys(on), False)
    names = [(key["target"], key["source"]) for key in keys.pairs]
    other = open_table(source, catalog_options) if isinstance(source, str) else None
    clauses = _merge.Clauses(when_matched, when_not_matched)
    types = table._handle.types()
    if other and Target.of(other) == driver.target and names == [(ROW_ID, ROW_ID)]:
        _mentions.refuse_sql(clauses.texts(), table.field_names, table.field_names)
        change = _with_itself(on, clauses, read_columns or (), types)
        result = driver.run(lambda: _stage_on_all(driver, change))
    else:
        if other:
            wanted = [*other.field_names, *{name for _, name in names} & {ROW_ID}]
            source = read_paimon(source, catalog_options, projection=wanted)
        merge = _merge.describe(on, clauses, types)
        blocks = _shuffle.blocks(source, _merge.source_types(merge, types))
        change = functools.partial(_merge_source, merge, clauses.texts(), table.field_names)
        result = _run(driver, keys, blocks, change)
    matched = result.updated + result.deleted
    return {"num_matched": matched, "num_inserted": result.inserted, "num_unchanged": 0}


def _run(
    driver: Driver, keys: _Keys, source: Iterable[_shuffle.Block], change: Callable[..., Any]
) -> Result:
    blocks = functools.cache(lambda: list(source))
    route = _by_bucket if driver.table.primary_keys else _by_group

    def stage() -> Staged:
        plan, shares, parts = route(driver, keys, blocks)
        tasks = [(share, change, part) for share, part in zip(shares, parts, strict=True) if part]
        return _stage_as_one(driver, plan, tasks)

    return driver.run(stage)


def _by_group(driver: Driver, keys: _Keys, blocks: _Blocks) -> _Routed:
    plan = driver.spread.plan_change(by_row_id=False)
    shares = [share.to_json() for share in plan.shares(driver.most_shares)]
    return _Routed(plan, shares, _match(driver, keys, blocks(), shares))


def _by_bucket(driver: Driver, keys: _Keys, blocks: _Blocks) -> _Routed:
    plans, counts = driver.spread.plan_buckets(keys.pairs, keys.is_upsert, driver.most_shares)
    routing = (keys, pa.record_batch(counts), len(plans))
    parts = _shuffle.shuffle(driver.workers, blocks(), len(plans), _place_source, *routing)
    return _Routed(plans[0], [plan.to_json() for plan in plans], parts)


def _place_source(references: list[Any], keys: _Keys, counts: pa.RecordBatch, shares: int) -> Any:
    router = _native.Spread(keys.target.open()).source_router(keys.pairs, keys.is_upsert, counts)
    return _shuffle.scatter(_shuffle.fetch(references), lambda b: router.route(b, shares), shares)


def _stage_on_all(driver: Driver, change: Callable[..., Any]) -> Staged:
    plan = driver.spread.plan_change(by_row_id=True)
    tasks = ((share.to_json(), change, None) for share in plan.shares(driver.most_shares))
    return _stage_as_one(driver, plan, tasks)


def _stage_as_one(driver: Driver, plan: _native.Plan, tasks: Iterable[Sequence[Any]]) -> Staged:
    return _native.Spread.as_one(driver.stage(_stage, tasks), plan)


def _match(
    driver: Driver, keys: _Keys, blocks: Sequence[_shuffle.Block], shares: Sequence[str]
) -> list[list[Any]]:
    """For each share, references to its source rows. Those of one key keep their order."""
    if len(shares) == 1 or not blocks:
        return [[block.reference for block in blocks] for _ in shares]
    size = sum(block.size for block in blocks)
    workers, parts = driver.workers, max(driver.workers.slots, size // _shuffle.BLOCK_BYTES)
    sources = _shuffle.shuffle(workers, blocks, parts, _hash_source, keys, parts)
    targets = _shuffle.exchange(workers, _hash_keys, ((keys, s, parts) for s in shares), parts)
    pairs = enumerate(zip(sources, targets, strict=True))
    joins = ((keys, rows, found, len(shares), part) for part, (rows, found) in pairs if rows)
    return [list(each.values()) for each in _shuffle.exchange(workers, _join, joins, len(shares))]


def _hash_source(references: list[Any], keys: _Keys, parts: int) -> Any:
    router = keys.router()
    return _shuffle.scatter(
        _shuffle.fetch(references), lambda b: router.by_hash(b, True, parts), parts
    )


def _hash_keys(keys: _Keys, plan: str, parts: int) -> Any:
    router = keys.router()
    stream = keys.target.share(plan).read({"columns": router.columns()}, None)
    batches = iter(stream.next_batch, None)
    return _shuffle.scatter(batches, lambda batch: router.by_hash(batch, False, parts), parts)


def _join(keys: _Keys, rows: list[Any], found: dict[int, Any], shares: int, part: int) -> Any:
    of_shares = [list(_shuffle.fetch([found[s]])) if s in found else [] for s in range(shares)]
    # Blocks may differ in their types, as where one has only nulls.
    tables = [pa.Table.from_batches([batch]) for batch in _shuffle.fetch(rows)]
    source = pa.concat_tables(tables, promote_options="permissive").to_batches()
    return _shuffle.packed(keys.router().by_match(source, of_shares, part % shares))


def _stage(target: Target, plan: str, change: Callable[..., Any], rows: list[Any] | None) -> Any:
    source = None if rows is None else _convert.source(_shuffle.fetch(rows))
    return change(target.share(plan), source)


def _upsert(keys: list[str], columns: list[str] | None, share: _native.Table, rows: Any) -> Any:
    return share.change(False, None).upsert(rows, keys, columns)


def _merge_rows(merge: Any, share: _native.Table, rows: Any) -> Any:
    return share.change(False, None).merge(rows, merge)


def _merge_source(
    merge: Any,
    texts: Mapping[str, list[str]],
    columns: list[str],
    share: _native.Table,
    rows: _convert.Source,
) -> Any:
    # The driver does not see the columns of a dataset.
    _mentions.refuse_sql(texts, rows.schema.names, columns)
    return _merge_rows(merge, share, rows)


def _with_itself(
    on: _merge.On, clauses: _merge.Clauses, inputs: Sequence[str], types: Types
) -> Callable[..., Any]:
    matched = clauses.matched
    specs = [each._values for each in matched if isinstance(each._values, Mapping)]
    functions = {name: value for spec in specs for name, value in spec.items() if callable(value)}
    if not functions:
        return functools.partial(_merge_rows, _merge.describe(on, clauses, types))
    if len(matched) > 1 or clauses.not_matched:
        raise InvalidInputError("a function can only be a value in a merge's single clause")
    values = _values.Values()
    for name, value in specs[0].items():
        if name in functions:
            values.compute({name: types(name)}, inputs, value)
        else:
            values.expressions.append((name, _of_target(_merge.expression(value, name, types))))
    condition = _of_target(_values.condition(matched[0].condition)) or _values.EVERY_ROW
    return lambda share, _: share.change(False, None).update(condition, values)


def _of_target(expression: Any) -> Any:
    """In a merge with itself, the source's row is the table's."""
    if isinstance(expression, dict):
        return {"Target" if k == "Source" else k: _of_target(v) for k, v in expression.items()}
    return list(map(_of_target, expression)) if isinstance(expression, list) else expression
