"""Searches, as PyPaimon's builders describe them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from rowsmith import _indexes
from rowsmith._handle import Handle
from rowsmith.common.predicate import Predicate
from rowsmith.errors import InvalidInputError, UnsupportedError
from rowsmith.table._travel import SNAPSHOT_ID, TAG_NAME

_Self = TypeVar("_Self", bound="_SearchBuilder")
_Vectors = TypeVar("_Vectors", bound="_VectorSearchBuilder")


@dataclasses.dataclass(frozen=True)
class SearchResult:
    """For `TableScan.with_global_index_result`."""

    _scores: dict[int, float]

    def results(self) -> list[int]:
        """The row ids, ascending."""
        return sorted(self._scores)

    def score_getter(self) -> Callable[[int], float | None]:
        return self._scores.get

    def is_empty(self) -> bool:
        return not self._scores


class _SearchBuilder:
    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._column: str | None = None
        self._target: Any = None
        self._limit = 0
        self._filters: list[Any] = []
        self._width: int | None = None

    def with_limit(self: _Self, limit: int) -> _Self:
        self._limit = limit
        return self

    def with_filter(self: _Self, predicate: Predicate | None) -> _Self:
        self._filters += [predicate._expression] if predicate else []
        return self

    def with_partition_filter(self: _Self, partition_filter: Predicate | None) -> _Self:
        return self.with_filter(partition_filter)

    def _search(self, handle: Handle, target: Any) -> SearchResult:
        if self._column is None or target is None or self._limit <= 0:
            raise InvalidInputError("a search needs a column, a query and a limit above 0")
        request = (self._column, target, self._limit, self._filters, ["_ROW_ID"], self._width)
        row_ids, scores = _indexes.search(handle, *request).to_pydict().values()
        return SearchResult(dict(zip(row_ids, scores, strict=True)))


class _VectorSearchBuilder(_SearchBuilder):
    def with_vector_column(self: _Self, name: str) -> _Self:
        self._column = name
        return self

    def with_option(self: _Self, key: str, value: Any) -> _Self:
        if key not in ("ivf.nprobe", "diskann.l_search"):
            raise UnsupportedError(f"the search option `{key}` is not supported")
        self._width = int(value)
        return self

    def with_options(self: _Vectors, options: Mapping[str, Any] | None) -> _Vectors:
        for key, value in (options or {}).items():
            self.with_option(key, value)
        return self


class VectorSearchBuilder(_VectorSearchBuilder):
    def with_query_vector(self, vector: Iterable[float]) -> VectorSearchBuilder:
        self._target = _indexes.vector(vector)
        return self

    def execute_local(self) -> SearchResult:
        return self._search(self._handle, self._target)


class BatchVectorSearchBuilder(_VectorSearchBuilder):
    def with_query_vectors(self, vectors: Iterable[Iterable[float]]) -> BatchVectorSearchBuilder:
        self._target = [_indexes.vector(each) for each in vectors]
        return self

    def execute_batch_local(self) -> list[SearchResult]:
        """One result for each vector, all from one snapshot."""
        if not self._target:
            raise InvalidInputError("a batch search needs at least one query vector")
        handle = self._handle
        if handle.plan is not None or {SNAPSHOT_ID, TAG_NAME} & handle.options.keys():
            return self._each(handle)
        while True:
            latest = handle.native.history(1)
            if latest and latest[0]["schemaId"] == handle.native.schema()["id"]:
                return self._each(handle.with_options({SNAPSHOT_ID: latest[0]["id"]}))
            # The snapshot's id would bring back the column names of its time.
            found = self._each(handle)
            if handle.native.history(1) == latest:
                return found

    def _each(self, handle: Handle) -> list[SearchResult]:
        return [self._search(handle, target) for target in self._target]


class FullTextSearchBuilder(_SearchBuilder):
    def with_query(self, field_name: str, query: str) -> FullTextSearchBuilder:
        """`query` is JSON, such as `{"match": {"query": "words"}}`."""
        self._column, self._target = field_name, {"Query": query}
        return self

    def execute_local(self) -> SearchResult:
        return self._search(self._handle, self._target)
