"""Reads a pyarrow expression, which shows its parts only in the form that it pickles.

That is an Arrow file with one row. Its metadata lists the parts in order, and its columns hold the
constants and the options of calls.
"""

from __future__ import annotations

import dataclasses
import functools
import struct
from collections.abc import Iterator
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from rowsmith import _pushdown
from rowsmith._pushdown import Filter
from rowsmith.errors import UnsupportedError

_COMPARISONS = {
    "equal": "Equal",
    "not_equal": "NotEqual",
    "less": "Less",
    "less_equal": "AtMost",
    "greater": "Greater",
    "greater_equal": "AtLeast",
}
_JUNCTIONS = {"and": "And", "and_kleene": "And", "or": "Or", "or_kleene": "Or"}


@dataclasses.dataclass
class _Call:
    name: str
    arguments: list[_Node] = dataclasses.field(default_factory=list)
    options: Any = None


_Node: TypeAlias = Any
"""A column's name, a `pa.Scalar`, a `_Call`, or None for a field inside a column."""


@dataclasses.dataclass(frozen=True)
class Parsed:
    filter: Filter = None
    columns: frozenset[str] | None = None
    """Those that it reads, if that is known."""


def parse(expression: Any) -> Parsed:
    """What can be told of `expression`."""
    try:
        root, columns = _read(expression)
        return Parsed(_filter(root), columns)
    except (pa.ArrowException, ValueError, RecursionError):
        return Parsed()


def with_nan_greatest(expression: Any, schema: pa.Schema) -> Any:
    """`expression` as SQL means it: NaN equals itself, and is greater than every number."""
    root, columns = _read(expression)
    floats = {field.name for field in schema if pa.types.is_floating(field.type)} & columns
    return _in_sql_order(root, floats) if floats else expression


def _in_sql_order(node: _Node, floats: set[str]) -> Any:
    if not isinstance(node, _Call):
        if node is None:
            raise UnsupportedError("a filter on floats cannot also name a field inside a column")
        return pc.field(node) if isinstance(node, str) else pc.scalar(node)
    parts = [_in_sql_order(argument, floats) for argument in node.arguments]
    if node.name in _JUNCTIONS:
        return functools.reduce(getattr(pc, node.name), parts)
    if node.name == "is_in":
        return parts[0].isin(node.options["value_set"].values)
    if node.name in ("invert", "is_null", "is_valid"):
        return getattr(pc, node.name)(*parts)
    if node.name not in _COMPARISONS:
        raise UnsupportedError(f"a filter on floats cannot also call `{node.name}`")
    may_be_nan = [_may_be_nan(argument, floats) for argument in node.arguments]
    if node.name.startswith("less"):
        return _compared(node.name.replace("less", "greater"), parts[::-1], may_be_nan[::-1])
    return _compared(node.name, parts, may_be_nan)


def _compared(name: str, sides: list[Any], may_be_nan: list[bool]) -> Any:
    left, right = sides
    plain = getattr(pc, name)(left, right)
    if name == "greater" and may_be_nan[0]:
        return plain | (left.is_nan() & ~right.is_nan())
    if name == "greater_equal" and may_be_nan[0]:
        return plain | (left.is_nan() & right.is_valid())
    if name == "equal" and all(may_be_nan):
        return plain | (left.is_nan() & right.is_nan())
    if name == "not_equal" and all(may_be_nan):
        return plain & ~(left.is_nan() & right.is_nan())
    return plain


def _may_be_nan(node: _Node, floats: set[str]) -> bool:
    if isinstance(node, pa.Scalar):
        return bool(pa.types.is_floating(node.type) and pc.is_nan(node).as_py())
    return isinstance(node, str) and node in floats


def _read(expression: Any) -> tuple[_Node, frozenset[str]]:
    """Its parts, and the names in it."""
    _, (pickled,) = expression.__reduce__()
    file = pa.ipc.open_file(pickled)
    entries = list(_metadata(file.schema))
    columns = frozenset(value for key, value in entries if key == "field_ref")
    return _tree(iter(entries), file.get_batch(0)), columns


def _tree(entries: Iterator[tuple[str, str]], constants: pa.RecordBatch) -> _Node:
    open_calls = [_Call("")]
    for key, value in entries:
        call = open_calls[-1]
        if key == "call":
            open_calls.append(_Call(value))
        elif key == "end":
            open_calls.pop()
            _add(call, open_calls[-1])
        elif key == "options":
            call.options = constants.column(int(value))[0]
        elif key == "literal":
            call.arguments.append(constants.column(int(value))[0])
        elif key == "field_ref":
            call.arguments.append(value)
        elif key == "nested_field_ref":
            if any(next(entries)[0] != "field_ref" for _ in range(int(value))):
                raise ValueError("a field is not given by its names")
            call.arguments.append(None)
        else:
            raise ValueError(f"an expression has the unknown part {key}")
    (root,) = open_calls[0].arguments
    return root


def _add(call: _Call, outer: _Call) -> None:
    """A long chain of `or` nests as deeply as it is long, so it is made flat."""
    if call.name != outer.name or call.name not in _JUNCTIONS:
        outer.arguments.append(call)
    elif outer.arguments:
        outer.arguments += call.arguments
    else:
        outer.arguments = call.arguments


def _filter(node: _Node) -> Filter:
    match node:
        case str(column):
            return _pushdown.Compare(column, "Equal", pa.scalar(True))
        case _Call(name, parts) if name in _JUNCTIONS:
            return _pushdown.junction(_JUNCTIONS[name], [_filter(part) for part in parts])
        case _Call("invert", [inner]):
            return _pushdown.Not(_filter(inner))
        # DuckDB's `IN`, which is null for a null.
        case _Call("if_else", [_, inner, pa.Scalar(is_valid=False)]):
            return _filter(inner)
        case _Call("is_valid", [str(column)]):
            return _pushdown.Not(_pushdown.IsNull(column))
        case _Call("is_null", [str(column)], options):
            takes_nan = options is not None and options["nan_is_null"].as_py()
            return None if takes_nan else _pushdown.IsNull(column)
        case _Call("is_in", [str(column)], options):
            return _pushdown.In(column, options["value_set"].values)
        case _Call(name, [str(column), pa.Scalar() as value]) if name in _COMPARISONS:
            return _pushdown.Compare(column, _COMPARISONS[name], value)
        case _Call(name, [pa.Scalar() as value, str(column)]) if name in _COMPARISONS:
            return _pushdown.Compare(column, _pushdown.MIRRORED[_COMPARISONS[name]], value)
    return None


def _metadata(schema: pa.Schema) -> Iterator[tuple[str, str]]:
    """All entries in order, from the schema's flatbuffer. pyarrow shows one for each key."""
    message = schema.serialize().to_pybytes()[8:]

    def number(layout: str, at: int) -> int:
        return int(struct.unpack_from(layout, message, at)[0])

    def target(at: int) -> int:
        return at + number("<I", at)

    def field(table: int, index: int) -> int:
        offsets = table - number("<i", table)
        return target(table + number("<H", offsets + 4 + 2 * index))

    def text(at: int) -> str:
        return str(message[at + 4 : at + 4 + number("<I", at)], "utf-8")

    # In `Message.fbs` the header is the third field, and in `Schema.fbs` so is the metadata.
    pairs = field(field(target(0), 2), 2)
    for index in range(number("<I", pairs)):
        pair = target(pairs + 4 + 4 * index)
        yield text(field(pair, 0)), text(field(pair, 1))
