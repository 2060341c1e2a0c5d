"""Index builds."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from rowsmith import _indexes, _values
from rowsmith._results import Indexed
from rowsmith.ray._driver import Driver, Staged, Target, open_table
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
    files = 0

    def stage() -> Staged:
        nonlocal files
        shards = driver.native.change(False, None).plan_index(index)
        staged = driver.stage(_build, ((shard,) for shard in shards))
        files = sum(json.loads(message)["index"] is not None for message in staged["messages"])
        return staged

    result = driver.run(stage)
    return Indexed(**dataclasses.asdict(result), files=files)


def _build(target: Target, shard: str) -> Any:
    return target.open().change(False, None).build_shard(shard)
