"""Reads and sets parts of a VARIANT column, by paths such as `$.velocity.y` or `$.tags[0]`."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import pyarrow as pa

from rowsmith.data import _scalars, _tree
from rowsmith.data._scalars import Kind
from rowsmith.data._tree import Tree
from rowsmith.data.generic_variant import GenericVariant
from rowsmith.errors import InvalidInputError

_Path: TypeAlias = list[str | int]

_STEP = re.compile(r"""\.([^.\[]+)|\['([^']*)'\]|\["([^"]*)"\]|\[(\d+)\]""")
_NULL = _scalars.encode(None)
_HOLDS: dict[Kind, Callable[[pa.DataType], bool]] = {
    **dict.fromkeys([Kind.TRUE, Kind.FALSE], pa.types.is_boolean),
    **dict.fromkeys([Kind.INT8, Kind.INT16, Kind.INT32, Kind.INT64], pa.types.is_signed_integer),
    **dict.fromkeys([Kind.DECIMAL4, Kind.DECIMAL8, Kind.DECIMAL16], pa.types.is_decimal),
    Kind.FLOAT: pa.types.is_float32,
    Kind.DOUBLE: pa.types.is_float64,
    Kind.TEXT: lambda of: of in (pa.string(), pa.large_string()),
    Kind.BYTES: lambda of: of in (pa.binary(), pa.large_binary()),
    Kind.UUID: lambda of: False,
    Kind.DATE: pa.types.is_date32,
    Kind.INSTANT: lambda of: _has_microseconds(of) and bool(of.tz),
    Kind.TIMESTAMP: lambda of: _has_microseconds(of) and not of.tz,
}


def variant_get(column: Any, path: Any, data_type: pa.DataType | None = None) -> Any:
    """The values at `path`, which must be of `data_type`; null where a row lacks it.

    A mapping of paths to types gives a dictionary of arrays.
    """
    trees = _trees(column)
    found = {}
    for text, of in _by_path(path, data_type).items():
        if not isinstance(of, pa.DataType):
            raise TypeError(f"the type for `{text}` must be an Arrow type")
        steps = _parse(text)
        values = [_typed(_find(tree, steps), of, text) for tree in trees]
        found[text] = _like(column, pa.array(values, of))
    return found if isinstance(path, Mapping) else found[path]


def variant_replace(column: Any, path: Any, replacement: Any = None, strict: bool = False) -> Any:
    """`column` with new values, of the same types, at a path or at those of a mapping.

    A row that lacks the path stays as it is, or with `strict` is an error.
    """

    def replace(tree: Tree, text: str, steps: _Path, value: bytes, of: pa.DataType) -> Tree:
        old = _find(tree, steps)
        if old is None and strict:
            raise InvalidInputError(f"a variant has nothing at `{text}`")
        _typed(old, of, text)
        return tree if old is None else _put(tree, text, steps, value)

    return _changed(column, _by_path(path, replacement), replace)


def variant_set(column: Any, path: Any, value: Any = None) -> Any:
    """`column` with new values at a path or at those of a mapping. An object may get a new key."""

    def put(tree: Tree, text: str, steps: _Path, new: bytes, of: pa.DataType) -> Tree:
        _typed(_find(tree, steps), of, text)
        return _put(tree, text, steps, new)

    return _changed(column, _by_path(path, value), put)


def _by_path(path: Any, value: Any) -> Mapping[str, Any]:
    if not isinstance(path, Mapping):
        return {path: value}
    if value is not None:
        raise TypeError("a mapping of paths has its own values or types")
    return path


def _changed(
    column: Any,
    values: Mapping[str, Any],
    change: Callable[[Tree, str, _Path, bytes, pa.DataType], Tree],
) -> Any:
    trees = _trees(column)
    paths = {text: _parse(text) for text in values}
    for (text, steps), (other, more) in itertools.permutations(paths.items(), 2):
        if more[: len(steps)] == steps:
            raise InvalidInputError(f"the paths `{text}` and `{other}` overlap")
    for text, given in values.items():
        for row, (tree, value) in enumerate(zip(trees, _encoded(given, len(trees)), strict=True)):
            if tree is not None:
                trees[row] = change(tree, text, paths[text], value, given.type)
    variants = (None if tree is None else GenericVariant(*_tree.encode(tree)) for tree in trees)
    return _like(column, GenericVariant.to_arrow_array(variants))


def _encoded(given: Any, rows: int) -> Iterable[bytes]:
    if not isinstance(given, pa.Scalar | pa.Array | pa.ChunkedArray):
        raise TypeError(f"a new value is an Arrow scalar or array, not a {type(given).__name__}")
    if pa.types.is_timestamp(given.type):
        given = given.cast(pa.timestamp("us", given.type.tz))
    is_single = pa.types.is_float32(given.type)
    if isinstance(given, pa.Scalar):
        return [_scalars.encode(given.as_py(), is_single)] * rows
    if len(given) != rows:
        raise InvalidInputError(f"there are {len(given)} new values for {rows} rows")
    return [_scalars.encode(value, is_single) for value in given.to_pylist()]


def _trees(column: Any) -> list[Tree | None]:
    cells = column.to_pylist()
    return [cell and _tree.decode(cell["value"], cell["metadata"]) for cell in cells]


def _like(column: Any, values: pa.Array) -> Any:
    return pa.chunked_array([values]) if isinstance(column, pa.ChunkedArray) else values


def _parse(text: str) -> _Path:
    steps = list(_STEP.finditer(text, 1))
    if "$" + "".join(step[0] for step in steps) != text:
        raise InvalidInputError(f"{text!r} is no path such as `$.name`, `$['name']` or `$[0]`")
    return [int(step[4]) if step[4] else step[step.lastindex or 0] for step in steps]


def _find(tree: Tree | None, steps: Sequence[str | int]) -> Tree | None:
    for step in steps:
        if isinstance(tree, dict) and isinstance(step, str):
            tree = tree.get(step)
        elif isinstance(tree, list) and isinstance(step, int) and step < len(tree):
            tree = tree[step]
        else:
            return None
    return tree


def _put(tree: Tree, text: str, steps: _Path, value: bytes) -> Tree:
    if not steps:
        return value
    parent: Any = _find(tree, steps[:-1])
    last = steps[-1]
    is_key = isinstance(parent, dict) and isinstance(last, str)
    if not is_key and _find(parent, [last]) is None:
        raise InvalidInputError(f"a variant has no object or element that `{text}` could be set in")
    parent[last] = value
    return tree


def _typed(tree: Tree | None, of: pa.DataType, text: str) -> Any:
    """The Python value of `tree`, which must be of the type `of`."""
    if tree is None or tree == _NULL:
        return None
    if isinstance(tree, bytes) and _HOLDS[_scalars.kind_of(tree)](of):
        return _scalars.decode(tree)
    if isinstance(tree, list) and (pa.types.is_list(of) or pa.types.is_large_list(of)):
        return [_typed(each, of.value_type, text) for each in tree]
    if isinstance(tree, dict) and pa.types.is_struct(of):
        return {field.name: _typed(tree.get(field.name), field.type, text) for field in of}
    if isinstance(tree, dict) and pa.types.is_map(of):
        return [(key, _typed(each, of.item_type, text)) for key, each in tree.items()]
    raise TypeError(f"the value at `{text}` is not of type {of}")


def _has_microseconds(of: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(of)) and of.unit in ("us", "ns")
