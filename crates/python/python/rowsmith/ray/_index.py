"""Index builds."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from rowsmith import _indexes, _values
from rowsmith._results import Indexed
from rowsmith.ray._driver import Driver, Target, open_table, retrying
from rowsmith.ray._workers import Workers


def build_index(
    target: str,
    column: str,
    catalog_options: Mapping[str, Any],
    *,
    type: str | None = None,
    metric: str | None = None,
    options: Mapping[str, Any] | None = None,
    where: str | None = None,
    concurrency: int | None = None,
    ray_remote_args: Mapping[str, Any] | None = None,
) -> Indexed:
    """As `Table.build_index`, with one task for each index file."""
    driver = Driver(open_table(target, catalog_options), Workers(ray_remote_args, concurrency))
    index = _indexes.describe_index(column, type, options, _values.condition(where), metric)

    def attempt() -> Indexed:
        shards = driver.native.change(False, None).plan_index(index)
        staged = driver.stage(_build, ((shard,) for shard in shards))
        built = [json.loads(message)["index"] for message in staged.messages]
        rows = [file["rows"] for _, file in filter(None, built)]
        result = dataclasses.replace(driver.commit(staged), rows=sum(rows))
        return Indexed(**dataclasses.asdict(result), files=len(rows))

    return retrying(attempt)


def _build(target: Target, shard: str) -> Any:
    return target.open().change(False, None).build_shard(shard)
