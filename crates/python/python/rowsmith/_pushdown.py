"""Turns an engine's filter into a condition that every row which passes it meets.

The condition only spares reading: the engine's own filter is still applied to what is read. So a
part may be left out, but none may be stricter here than it is there.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Any, TypeAlias

import pyarrow as pa

from rowsmith import _scalars
from rowsmith.errors import InvalidInputError

MIRRORED = {
    "Equal": "Equal",
    "NotEqual": "NotEqual",
    "Less": "Greater",
    "AtMost": "AtLeast",
    "Greater": "Less",
    "AtLeast": "AtMost",
}
"""Each comparison, and what it becomes when its sides change places."""

_MOST_LEVELS = 24
_UNITS = ["s", "ms", "us", "ns"]


@dataclasses.dataclass(frozen=True)
class Junction:
    operator: str
    """`And` or `Or`."""
    parts: list[Filter]


@dataclasses.dataclass(frozen=True)
class Not:
    inner: Filter


@dataclasses.dataclass(frozen=True)
class Compare:
    column: str
    comparison: str
    value: pa.Scalar


@dataclasses.dataclass(frozen=True)
class In:
    column: str
    values: pa.Array


@dataclasses.dataclass(frozen=True)
class IsNull:
    column: str


Filter: TypeAlias = Junction | Not | Compare | In | IsNull | None
"""None is a part that is not understood."""


def junction(operator: str, parts: list[Filter]) -> Junction:
    """`parts` joined, as one level even where they are such junctions themselves."""
    flat: list[Filter] = []
    for part in parts:
        flat += part.parts if isinstance(part, Junction) and part.operator == operator else [part]
    return Junction(operator, flat)


def condition(given: Filter, schema: pa.Schema, negated: bool = False, level: int = 0) -> Any:
    """The condition for `given`, or if `negated` for its opposite. None is one that all meet."""
    if given is None or level > _MOST_LEVELS:
        return None
    if isinstance(given, Not):
        return condition(given.inner, schema, not negated, level + 1)
    if isinstance(given, Junction):
        parts = [condition(part, schema, negated, level + 1) for part in given.parts]
        if (given.operator == "And") == negated:
            return None if None in parts else {"Or": parts}
        known = [part for part in parts if part is not None]
        return {"And": known} if known else None
    if schema.names.count(given.column) != 1:
        return None
    try:
        return _test(given, schema.field(given.column).type, negated)
    except (pa.ArrowException, InvalidInputError, OverflowError, ValueError):
        return None


def _test(given: Compare | In | IsNull, of: pa.DataType, negated: bool) -> Any:
    column = {"Column": given.column}
    is_null = {"IsNull": column}
    if isinstance(given, IsNull):
        return {"Not": is_null} if negated else is_null
    # NaN is our greatest float, while for Arrow it fails `>` and so passes the opposite.
    if negated and pa.types.is_floating(of):
        return None
    if isinstance(given, Compare):
        (literal,) = _literals(pa.array([given.value], given.value.type), of)
        test = {"Compare": [column, given.comparison, {"Literal": literal}]}
        return {"Not": test} if negated else test
    among = {"In": [column, _literals(given.values.drop_null(), of)]}
    # Engines differ in whether a null is among values, and whether it is not.
    if negated:
        return {"Or": [{"Not": among}, is_null]}
    return {"Or": [among, is_null]} if given.values.null_count else among


def _literals(values: pa.Array, of: pa.DataType) -> list[Any]:
    """`values` for a column of the type `of`. Any that it cannot hold exactly is a `ValueError`:
    an engine may round the one or the other."""
    if not _meets_unchanged(values.type, of):
        raise ValueError(f"{values.type} beside {of}")
    if not _is_text(of):
        exact = values.cast(of)
        if not exact.cast(values.type).equals(values):
            raise ValueError(f"a value is no {of}")
        values = exact
    plain = [_scalars.plain(value) for value in values]
    if any(value is None or (isinstance(value, float) and math.isnan(value)) for value in plain):
        raise ValueError("a value compares with nothing")
    return [_scalars.literal(value) for value in plain]


def _meets_unchanged(given: pa.DataType, of: pa.DataType) -> bool:
    """Whether engines compare a column of the type `of` with a constant as the column is."""
    types = pa.types
    if types.is_timestamp(of):
        return bool(
            types.is_timestamp(given)
            and (given.tz is None) == (of.tz is None)
            and _UNITS.index(given.unit) >= _UNITS.index(of.unit)
        )
    if types.is_decimal(of):
        return bool(
            types.is_integer(given) or (types.is_decimal(given) and given.scale >= of.scale)
        )
    if types.is_integer(of):
        return bool(types.is_integer(given))
    if types.is_floating(of):
        return bool(types.is_floating(given) or types.is_integer(given))
    if _is_text(of):
        return _is_text(given)
    return bool(given == of and of in (pa.bool_(), pa.date32(), pa.binary()))


def _is_text(of: pa.DataType) -> bool:
    return of in (pa.string(), pa.large_string(), pa.string_view())
