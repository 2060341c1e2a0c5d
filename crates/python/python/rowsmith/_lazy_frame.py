"""A snapshot as a lazy frame of Polars."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator
from typing import Any

import polars
import pyarrow as pa
from polars.io.plugins import register_io_source

from rowsmith import _pushdown
from rowsmith._pushdown import Filter
from rowsmith._reading import Reading

_COMPARISONS = {
    "Eq": "Equal",
    "NotEq": "NotEqual",
    "Lt": "Less",
    "LtEq": "AtMost",
    "Gt": "Greater",
    "GtEq": "AtLeast",
}
_JUNCTIONS = {"And": "And", "LogicalAnd": "And", "Or": "Or", "LogicalOr": "Or"}
_BOUNDS = {
    "Both": ("AtLeast", "AtMost"),
    "Left": ("AtLeast", "Less"),
    "Right": ("Greater", "AtMost"),
    "None": ("Greater", "Less"),
}


def lazy_frame(reading: Reading) -> polars.LazyFrame:
    schema = reading.describe()
    shown = polars.DataFrame(schema.empty_table()).schema
    return register_io_source(_Source(reading, schema), schema=shown)


@dataclasses.dataclass(frozen=True)
class _Source:
    reading: Reading
    schema: pa.Schema

    def __call__(
        self, columns: list[str] | None, predicate: Any, limit: int | None, batch_size: int | None
    ) -> Iterator[polars.DataFrame]:
        wanted = self.schema.names if columns is None else columns
        needed = wanted if predicate is None else [*wanted, *predicate.meta.root_names()]
        # A limit comes before the predicate, so then no row may be left out beforehand.
        condition = None
        if predicate is not None and limit is None:
            condition = _pushdown.condition(_understood(predicate), self.schema)
        # A frame without columns has no rows either.
        read = list(dict.fromkeys(needed)) or self.schema.names[:1]
        stream = self.reading.narrowed(read, condition, limit)()
        for rows in map(pa.record_batch, iter(stream.next_batch, None)):
            frame = polars.DataFrame(pa.Table.from_batches([rows]))
            if predicate is not None:
                frame = frame.filter(predicate)
            yield frame[wanted] if wanted else frame


def _understood(predicate: Any) -> Filter:
    """Polars promises no form for its expressions. One that is unknown here prunes nothing."""
    try:
        return _filter(json.loads(predicate.meta.serialize(format="json")), predicate)
    except (polars.exceptions.PolarsError, ImportError, ValueError, RecursionError):
        return None


def _filter(tree: Any, expression: Any) -> Filter:
    """`tree` tells what `expression` does. Constants come from the expression, which is exact."""
    inputs = expression.meta.pop()
    match tree:
        case {"Column": str(column)}:
            return _pushdown.Compare(column, "Equal", pa.scalar(True))
        case {"BinaryExpr": {"op": op, "left": left, "right": right}}:
            return _binary(op, _paired([left, right], inputs))
        case {"Function": {"function": {"Boolean": function}, "input": list(trees)}}:
            return _function(function, _paired(trees, inputs))
    return None


def _paired(trees: list[Any], inputs: list[Any]) -> list[tuple[Any, Any]]:
    """Each of `trees` with its expression. `pop` gives those in no promised order."""
    spelled = [json.loads(each.meta.serialize(format="json")) for each in inputs]
    return [(tree, inputs[spelled.index(tree)]) for tree in trees]


def _binary(op: str, sides: list[tuple[Any, Any]]) -> Filter:
    if op in _JUNCTIONS:
        return _pushdown.junction(_JUNCTIONS[op], [_filter(*side) for side in sides])
    match sides:
        case [({"Column": str(column)}, _), (_, value)] if op in _COMPARISONS:
            return _compared(column, _COMPARISONS[op], value)
        case [(_, value), ({"Column": str(column)}, _)] if op in _COMPARISONS:
            return _compared(column, _pushdown.MIRRORED[_COMPARISONS[op]], value)
    return None


def _function(function: Any, arguments: list[tuple[Any, Any]]) -> Filter:
    match function, arguments:
        case "Not", [inner]:
            return _pushdown.Not(_filter(*inner))
        case "IsNull", [({"Column": str(column)}, _)]:
            return _pushdown.IsNull(column)
        case "IsNotNull", [({"Column": str(column)}, _)]:
            return _pushdown.Not(_pushdown.IsNull(column))
        case {"IsBetween": {"closed": closed}}, [({"Column": str(column)}, _), (_, low), (_, high)]:
            above, below = _BOUNDS[closed]
            bounds = [_compared(column, above, low), _compared(column, below, high)]
            return _pushdown.Junction("And", bounds)
        case {"IsIn": _}, [({"Column": str(column)}, _), (_, members)]:
            values = _constant(members)
            if isinstance(values, pa.ListScalar) and values.is_valid:
                return _pushdown.In(column, values.values)
    return None


def _compared(column: str, comparison: str, other: Any) -> Filter:
    value = _constant(other)
    return None if value is None else _pushdown.Compare(column, comparison, value)


def _constant(expression: Any) -> pa.Scalar | None:
    if not expression.meta.is_literal():
        return None
    values = polars.select(expression).to_arrow().column(0)
    return values[0] if len(values) == 1 else None
