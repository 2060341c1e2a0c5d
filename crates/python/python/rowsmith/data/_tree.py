"""The objects and arrays of Parquet's variant encoding, as dictionaries and lists."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from rowsmith.data import _scalars
from rowsmith.data._scalars import ARRAY, OBJECT
from rowsmith.errors import InvalidInputError

Tree: TypeAlias = "bytes | dict[str, Tree] | list[Tree]"
"""Its single values stay encoded, so each keeps its exact type."""

_VERSION = 1
_MOST_SMALL = 255
"""A longer object or array takes four bytes for its count."""


def of_python(value: Any) -> Tree:
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise TypeError("the keys of a variant's object are strings")
        return {key: of_python(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [of_python(each) for each in value]
    return _scalars.encode(value)


def to_python(tree: Tree) -> Any:
    if isinstance(tree, dict):
        return {key: to_python(each) for key, each in tree.items()}
    return [to_python(each) for each in tree] if isinstance(tree, list) else _scalars.decode(tree)


def decode(value: bytes, metadata: bytes) -> Tree:
    try:
        return _decode(memoryview(value), _decode_keys(memoryview(metadata)))
    except (IndexError, UnicodeError, RecursionError) as error:
        raise InvalidInputError(f"a variant is damaged: {error}") from error


def encode(tree: Tree) -> tuple[bytes, bytes]:
    """Its value and its metadata."""
    ids: dict[str, int] = {}
    value = _encode(tree, ids)
    keys = [key.encode() for key in ids]
    offsets = _offsets(keys)
    width = _width(max(offsets[-1], len(keys)))
    header = bytes([width - 1 << 6 | _VERSION])
    return value, header + _packed([len(keys), *offsets], width) + b"".join(keys)


class _Cursor:
    def __init__(self, rest: memoryview) -> None:
        self.rest = rest

    def take(self, size: int) -> memoryview:
        if not 0 <= size <= len(self.rest):
            raise IndexError("it ends early")
        taken = self.rest[:size]
        self.rest = self.rest[size:]
        return taken

    def numbers(self, count: int, width: int) -> list[int]:
        taken = self.take(count * width)
        starts = range(0, len(taken), width)
        return [int.from_bytes(taken[start : start + width], "little") for start in starts]


def _decode_keys(metadata: memoryview) -> list[str]:
    if metadata[0] & 0xF != _VERSION:
        raise InvalidInputError(f"a variant has the unknown version {metadata[0] & 0xF}")
    width = (metadata[0] >> 6) + 1
    cursor = _Cursor(metadata[1:])
    (count,) = cursor.numbers(1, width)
    bounds = itertools.pairwise(cursor.numbers(count + 1, width))
    return [str(cursor.take(end - start), "utf-8") for start, end in bounds]


def _decode(value: memoryview, keys: Sequence[str]) -> Tree:
    basic = value[0] & 3
    if basic not in (OBJECT, ARRAY):
        return bytes(_Cursor(value).take(_scalars.size_of(value)))
    flags = value[0] >> 2
    cursor = _Cursor(value[1:])
    is_large = flags & (0x10 if basic == OBJECT else 0x4)
    (count,) = cursor.numbers(1, 4 if is_large else 1)
    ids = cursor.numbers(count, (flags >> 2 & 3) + 1) if basic == OBJECT else None
    *starts, size = cursor.numbers(count + 1, (flags & 3) + 1)
    content = cursor.take(size)
    # Members that overlapped could make a few bytes stand for endless values.
    ends = dict(itertools.pairwise([*sorted(starts), size]))
    if len(ends) < count:
        raise IndexError("two members start at one place")
    members = [_decode(content[start : ends[start]], keys) for start in starts]
    if ids is None:
        return members
    return {keys[key]: member for key, member in zip(ids, members, strict=True)}


def _encode(tree: Tree, ids: dict[str, int]) -> bytes:
    if isinstance(tree, bytes):
        return tree
    keys = sorted(tree, key=str.encode) if isinstance(tree, dict) else []
    own_ids = [ids.setdefault(key, len(ids)) for key in keys]
    children = [tree[key] for key in keys] if isinstance(tree, dict) else tree
    members = [_encode(child, ids) for child in children]
    offsets = _offsets(members)
    id_width = _width(max(own_ids, default=0))
    offset_width = _width(offsets[-1])
    is_large = len(members) > _MOST_SMALL
    if isinstance(tree, dict):
        header = (is_large << 4 | id_width - 1 << 2 | offset_width - 1) << 2 | OBJECT
    else:
        header = (is_large << 2 | offset_width - 1) << 2 | ARRAY
    count = _packed([len(members)], 4 if is_large else 1)
    lists = _packed(own_ids, id_width) + _packed(offsets, offset_width)
    return bytes([header]) + count + lists + b"".join(members)


def _offsets(parts: Iterable[bytes]) -> list[int]:
    return list(itertools.accumulate(map(len, parts), initial=0))


def _width(most: int) -> int:
    return max((most.bit_length() + 7) // 8, 1)


def _packed(numbers: Iterable[int], width: int) -> bytes:
    return b"".join(number.to_bytes(width, "little") for number in numbers)
