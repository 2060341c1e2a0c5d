"""A table's indexes and searches."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from rowsmith import _convert, _values, _version
from rowsmith._handle import Handle
from rowsmith._progress import Progress, reporting
from rowsmith._results import Indexed
from rowsmith.errors import InvalidInputError


class Indexes:
    _handle: Handle

    def build_index(
        self,
        column: str,
        type: str | None = None,
        *,
        metric: str | None = None,
        options: Mapping[str, Any] | None = None,
        where: str | None = None,
        progress: Progress = False,
        dry_run: bool = False,
    ) -> Indexed:
        """Indexes the rows of `column` that its index lacks, or has old values of.

        `type` is `btree`, `full-text`, `ivf-flat`, `ivf-pq`, `ivf-sq`, `ivf-rq` or `diskann`; by
        default the one it has, or else `ivf-flat` for vectors and `btree` for the rest. `metric`
        is `l2`, `cosine` or `inner_product`. `where` picks partitions.
        """
        index = describe_index(column, type, options, _values.condition(where), metric)
        with reporting(progress) as on_progress:
            change = self._handle.changing(dry_run).change(True, on_progress)
            return Indexed._from_native(change.build_index(index))

    def drop_index(
        self, column: str, *, where: str | None = None, dry_run: bool = False
    ) -> Indexed:
        """Drops the index of `column`, in all partitions or in those that match."""
        index = describe_index(column, None, None, _values.condition(where))
        return Indexed._from_native(
            self._handle.changing(dry_run).change(True, None).drop_index(index)
        )

    def search(
        self,
        column: str,
        query: str | Mapping[str, Any] | Iterable[float],
        *,
        limit: int = 10,
        where: str | None = None,
        columns: str | Iterable[str] | None = None,
        width: int | None = None,
        metric: str | None = None,
        snapshot: int | None = None,
        tag: str | None = None,
        as_of: _version.Moment | None = None,
    ) -> pa.Table:
        """The best rows, best first, with `_SCORE` after their columns.

        `query` is a vector, some words, or a full-text query such as `{"match_phrase": ...}`.
        `width` is how many lists of an IVF index to probe. `metric` is for a column without an
        index. Rows that no index covers are searched too.
        """
        if isinstance(query, str):
            target: Any = {"Words": query}
        else:
            target = {"Query": json.dumps(query)} if isinstance(query, Mapping) else vector(query)
        filters = [] if where is None else [_values.condition(where)]
        names = None if columns is None else _convert.names(columns)
        version = _version.chosen(snapshot, tag, as_of)
        return search(self._handle, column, target, limit, filters, names, width, metric, version)


def describe_index(
    column: str,
    index_type: str | None,
    options: Mapping[str, Any] | None,
    partitions: Any,
    metric: str | None = None,
) -> dict[str, Any]:
    spelled = _convert.options(options) | ({"metric": metric} if metric else {})
    return {
        "column": column,
        "index_type": index_type,
        "options": spelled,
        "partitions": partitions,
    }


def vector(query: Iterable[Any]) -> dict[str, list[float]]:
    try:
        numbers = [float(each.as_py() if isinstance(each, pa.Scalar) else each) for each in query]
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"a query vector is one flat list of numbers: {error}") from error
    if not all(map(math.isfinite, numbers)):
        raise InvalidInputError("the query vector has an element that is not finite")
    return {"Vector": numbers}


def search(
    handle: Handle,
    column: str,
    target: Any,
    limit: int,
    filters: Sequence[Any],
    columns: Sequence[str] | None,
    width: int | None = None,
    metric: str | None = None,
    version: Any = "Latest",
) -> pa.Table:
    request = {"column": column, "target": target, "limit": limit, "filters": filters}
    request["version"] = version
    found = handle.native.search(request | {"columns": columns, "width": width, "metric": metric})
    return _convert.table(found.read_all(None))
