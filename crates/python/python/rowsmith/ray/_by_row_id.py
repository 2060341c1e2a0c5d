"""Updates and deletes by row id."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from rowsmith import _convert, _native
from rowsmith._results import Result
from rowsmith.errors import InvalidInputError
from rowsmith.ray import _shuffle
from rowsmith.ray._driver import Driver, Target, open_table
from rowsmith.ray._workers import Workers

ROW_ID = "_ROW_ID"


def update_by_row_id(
    target: str,
    source: Any,
    catalog_options: Mapping[str, Any],
    *,
    update_cols: Sequence[str],
    num_partitions: int | None = None,
    ray_remote_args: Mapping[str, Any] | None = None,
) -> dict[str, int]:
    """Sets `update_cols` in the rows that the `_ROW_ID` column of `source` names."""
    driver = Driver(open_table(target, catalog_options), Workers(ray_remote_args), num_partitions)
    columns = [ROW_ID, *dict.fromkeys(_convert.names(update_cols))]
    if len(columns) == 1 or not set(columns[1:]) <= set(driver.table.field_names):
        raise InvalidInputError(f"`update_cols` must be some of {driver.table.field_names}")
    tasks = routed(driver, driver.spread.plan_change(by_row_id=True), source, columns)
    return {"num_updated": driver.commit(driver.stage(_update, tasks)).updated}


def delete_by_row_id(
    target: str,
    row_ids: Any,
    catalog_options: Mapping[str, Any],
    *,
    row_id_col: str | None = None,
    num_partitions: int | None = None,
    ray_remote_args: Mapping[str, Any] | None = None,
) -> Result:
    """Deletes the rows that the column `row_id_col`, or `_ROW_ID`, of `row_ids` names."""
    driver = Driver(open_table(target, catalog_options), Workers(ray_remote_args), num_partitions)
    tasks = routed(
        driver, driver.spread.plan_change(by_row_id=True), row_ids, [row_id_col or ROW_ID]
    )
    return driver.commit(driver.stage(_delete, tasks))


def routed(
    driver: Driver, plan: _native.Plan, source: Any, columns: list[str]
) -> list[tuple[str, list[Any], list[str]]]:
    """Each share of `plan` that the first of `columns` names a row of, with its rows and their
    columns."""
    shares = plan.shares(driver.most_shares)
    starts = [group["first"] for share in shares for group in share.groups()[:1]]
    blocks = _shuffle.blocks(source, driver.table._handle.types())
    parts = _shuffle.shuffle(driver.workers, blocks, len(shares), _by_row_id, columns, starts)
    tasks = zip(shares, parts, strict=True)
    return [(share.to_json(), part, columns) for share, part in tasks if part]


def ids_in(references: list[Any], columns: list[str]) -> pa.Array:
    parts = [_convert.row_ids(batch.column(0)) for batch in _shuffle.fetch(references, columns)]
    return pa.concat_arrays(parts)


def _by_row_id(references: list[Any], columns: list[str], starts: list[int]) -> Any:
    def route(batch: pa.RecordBatch) -> Iterator[list[pa.RecordBatch]]:
        named = batch.rename_columns([ROW_ID, *columns[1:]])
        for part in _native.Spread.by_row_id(named, starts):
            yield [pa.record_batch(rows).rename_columns(columns) for rows in part]

    batches = _shuffle.fetch(references, columns)
    return _shuffle.scatter(batches, lambda batch: list(route(batch)), len(starts))


def _update(target: Target, plan: str, references: list[Any], columns: list[str]) -> Any:
    updater = target.share(plan).updater()
    return updater.update(_convert.source(_shuffle.fetch(references, columns)))


def _delete(target: Target, plan: str, references: list[Any], columns: list[str]) -> Any:
    return target.share(plan).deleter().delete(ids_in(references, columns))
