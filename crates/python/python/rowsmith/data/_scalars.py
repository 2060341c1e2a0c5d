"""The single values of Parquet's variant encoding."""

from __future__ import annotations

import datetime
import decimal
import enum
import struct
import uuid
from typing import Any

from rowsmith.errors import InvalidInputError

PRIMITIVE, SHORT_TEXT, OBJECT, ARRAY = range(4)
"""The low two bits of a value's first byte."""

_SHORT_BYTES = 63
_MOST_DIGITS = 38
_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)


class Kind(enum.IntEnum):
    """The upper six bits of a primitive's first byte."""

    NULL = 0
    TRUE = 1
    FALSE = 2
    INT8 = 3
    INT16 = 4
    INT32 = 5
    INT64 = 6
    DOUBLE = 7
    DECIMAL4 = 8
    DECIMAL8 = 9
    DECIMAL16 = 10
    DATE = 11
    INSTANT = 12
    TIMESTAMP = 13
    FLOAT = 14
    BYTES = 15
    TEXT = 16
    UUID = 20


_INTEGERS = {Kind.INT8: 1, Kind.INT16: 2, Kind.INT32: 4, Kind.INT64: 8}
_DECIMALS = {Kind.DECIMAL4: (9, 4), Kind.DECIMAL8: (18, 8), Kind.DECIMAL16: (_MOST_DIGITS, 16)}
"""The most digits of each, and the bytes that they take."""
_CONSTANTS = {Kind.NULL: None, Kind.TRUE: True, Kind.FALSE: False}
_FLOATS = {Kind.DOUBLE: "<d", Kind.FLOAT: "<f"}
_WIDTHS = {
    **dict.fromkeys(_CONSTANTS, 0),
    **_INTEGERS,
    **{kind: 1 + width for kind, (_, width) in _DECIMALS.items()},
    **{kind: struct.calcsize(layout) for kind, layout in _FLOATS.items()},
    **{Kind.DATE: 4, Kind.INSTANT: 8, Kind.TIMESTAMP: 8, Kind.UUID: 16},
}


def kind_of(encoded: bytes | memoryview) -> Kind:
    if encoded[0] & 3 == SHORT_TEXT:
        return Kind.TEXT
    try:
        return Kind(encoded[0] >> 2)
    except ValueError:
        raise InvalidInputError(f"a variant has the unknown type {encoded[0] >> 2}") from None


def size_of(encoded: memoryview) -> int:
    """The size of the value that `encoded` starts with."""
    if encoded[0] & 3 == SHORT_TEXT:
        return 1 + (encoded[0] >> 2)
    kind = kind_of(encoded)
    return 1 + _WIDTHS[kind] if kind in _WIDTHS else 5 + int.from_bytes(encoded[1:5], "little")


def encode(value: Any, is_single: bool = False) -> bytes:
    """A Python value; with `is_single`, a float in 32 bits."""
    if value is None or isinstance(value, bool):
        return _primitive({None: Kind.NULL, True: Kind.TRUE, False: Kind.FALSE}[value], b"")
    if isinstance(value, int):
        for kind, width in _INTEGERS.items():
            if -(1 << 8 * width - 1) <= value < 1 << 8 * width - 1:
                return _primitive(kind, _signed(value, width))
        return _decimal(decimal.Decimal(value))
    if isinstance(value, float):
        kind = Kind.FLOAT if is_single else Kind.DOUBLE
        return _primitive(kind, struct.pack(_FLOATS[kind], value))
    if isinstance(value, decimal.Decimal):
        return _decimal(value)
    if isinstance(value, str):
        text = value.encode()
        if len(text) <= _SHORT_BYTES:
            return bytes([len(text) << 2 | SHORT_TEXT]) + text
        return _primitive(Kind.TEXT, _signed(len(text), 4) + text)
    if isinstance(value, bytes):
        return _primitive(Kind.BYTES, _signed(len(value), 4) + value)
    if isinstance(value, uuid.UUID):
        return _primitive(Kind.UUID, value.bytes)
    if isinstance(value, datetime.datetime):
        offset = value.utcoffset()
        elapsed = value.replace(tzinfo=None) - _EPOCH - (offset or datetime.timedelta())
        kind = Kind.TIMESTAMP if offset is None else Kind.INSTANT
        return _primitive(kind, _signed(elapsed // _MICROSECOND, 8))
    if isinstance(value, datetime.date):
        return _primitive(Kind.DATE, _signed((value - _EPOCH.date()).days, 4))
    raise TypeError(f"a variant cannot hold a {type(value).__name__}")


def decode(encoded: bytes) -> Any:
    kind = kind_of(encoded)
    body = encoded[1:]
    if kind in _CONSTANTS:
        return _CONSTANTS[kind]
    if kind in _FLOATS:
        return struct.unpack(_FLOATS[kind], body)[0]
    if kind in _DECIMALS:
        return decimal.Decimal(f"{int.from_bytes(body[1:], 'little', signed=True)}e-{body[0]}")
    if kind == Kind.TEXT:
        return (body if encoded[0] & 3 == SHORT_TEXT else body[4:]).decode()
    if kind == Kind.BYTES:
        return body[4:]
    if kind == Kind.UUID:
        return uuid.UUID(bytes=body)
    number = int.from_bytes(body, "little", signed=True)
    if kind == Kind.DATE:
        return _EPOCH.date() + datetime.timedelta(days=number)
    if kind in _INTEGERS:
        return number
    moment = _EPOCH + number * _MICROSECOND
    return moment if kind == Kind.TIMESTAMP else moment.replace(tzinfo=datetime.timezone.utc)


def _decimal(value: decimal.Decimal) -> bytes:
    sign, digits, exponent = value.as_tuple()
    if isinstance(exponent, int) and abs(exponent) <= _MOST_DIGITS:
        unscaled = int("".join(map(str, digits))) * 10 ** max(exponent, 0)
        scale = max(-exponent, 0)
        for kind, (most_digits, width) in _DECIMALS.items():
            if unscaled < 10**most_digits and scale <= most_digits:
                body = bytes([scale]) + _signed(-unscaled if sign else unscaled, width)
                return _primitive(kind, body)
    raise InvalidInputError(f"a variant cannot hold {value}: a decimal has up to 38 digits")


def _primitive(kind: Kind, body: bytes) -> bytes:
    return bytes([kind << 2 | PRIMITIVE]) + body


def _signed(number: int, width: int) -> bytes:
    return number.to_bytes(width, "little", signed=True)
