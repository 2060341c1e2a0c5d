"""Python values as an Arrow array that holds each of them unchanged.

pyarrow's own conversion cuts 1.7 to 1, drops unknown keys and nanoseconds, and takes True for 1.0.
Here the column's type only settles what a value leaves open, such as whether a dictionary is a row
or a map. Whether the array fits the column is for the native module to say.
"""

from __future__ import annotations

import bisect
import datetime
import decimal
import itertools
import numbers
import sys
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import pyarrow as pa

from rowsmith import _scalars
from rowsmith._scalars import Moment
from rowsmith.errors import InvalidInputError

_MOST_DIGITS = 38
_NULL = type(None)
_NUMBERS = (int, float, decimal.Decimal)
_BYTES = (bytes, bytearray, memoryview)
_PLAIN = {_NULL, bool, str, list, tuple, dict, *_NUMBERS, *_BYTES, datetime.date, datetime.datetime}


class Misfit(Exception):
    """A value that cannot be converted."""

    def __init__(self, reason: str, row: int) -> None:
        super().__init__(reason)
        self.row = row


def array(values: list[Any], wanted: pa.DataType | None, *, is_frame: bool = False) -> pa.Array:
    """`values` for a column of the type `wanted`, if that is known. In a frame, NaN may be null."""
    kinds = set(map(type, values)) - {_NULL}
    if len(kinds) == 1 and _is_numpy_number(*kinds):
        return _numpy_numbers(values, wanted, is_frame)
    if not all(kind in _PLAIN or issubclass(kind, float) for kind in kinds):
        values = _each(_scalars.plain, values)
        kinds = set(map(type, values)) - {_NULL}
    if is_frame and _nan_is_null(wanted, kinds):
        values = without_nan(values)
        kinds = set(map(type, values)) - {_NULL}

    def all_are(*classes: type) -> bool:
        return all(issubclass(kind, classes) for kind in kinds)

    if not kinds:
        return pa.nulls(len(values), wanted)
    if kinds == {bool}:
        return pa.array(values, pa.bool_())
    if all_are(*_NUMBERS) and bool not in kinds:
        return _numbers(values, kinds, wanted)
    if all_are(str, uuid.UUID, *_BYTES):
        return _texts_or_bytes(values, kinds, wanted)
    if all_are(datetime.date, Moment):
        return _moments(values, kinds)
    if all_are(datetime.time):
        return pa.array(_each(_unzoned, values), pa.time64("us"))
    if all(map(is_nested, kinds)):
        return _nested(values, kinds, wanted, is_frame)
    raise _unconvertible(values, kinds)


def is_nested(kind: type) -> bool:
    """Whether values of this class hold other values."""
    return issubclass(kind, Iterable) and not issubclass(kind, (str, *_BYTES))


def without_nan(values: list[Any]) -> list[Any]:
    """`values` with None for each NaN."""
    kinds = {kind for kind in set(map(type, values)) if issubclass(kind, numbers.Number)}
    return [None if type(value) in kinds and value != value else value for value in values]


def _nan_is_null(wanted: pa.DataType | None, kinds: Collection[type]) -> bool:
    """pandas puts NaN for a null among values of any type. Only among floats may it be meant."""
    if wanted is None:
        return not all(issubclass(kind, float) for kind in kinds)
    return not pa.types.is_floating(wanted)


def _each(convert: Callable[[Any], Any], values: list[Any]) -> list[Any]:
    converted: list[Any] = []
    try:
        for value in values:
            converted.append(None if value is None else convert(value))
    except InvalidInputError as error:
        raise Misfit(str(error), len(converted)) from None
    return converted


def _unconvertible(values: list[Any], kinds: Collection[type]) -> Misfit:
    """Names the first value that is of another class than the first, or else that one."""
    rows = (row for row, value in enumerate(values) if value is not None)
    first = next(rows)
    name = type(values[first]).__name__
    if len(kinds) == 1:
        return Misfit(f"no column holds a {name}", first)
    other = next(row for row in rows if type(values[row]) is not type(values[first]))
    names = " and ".join(sorted(kind.__name__ for kind in kinds))
    return Misfit(f"{names} do not go together in one column", other)


def _is_numpy_number(kind: type) -> bool:
    """Whether it is a number of numpy's with another width than Python's own."""
    numpy = sys.modules.get("numpy")
    if numpy is None or kind is numpy.timedelta64:
        return False
    return issubclass(kind, numpy.float16 | numpy.float32 | numpy.integer)


def _numpy_numbers(values: Any, wanted: pa.DataType | None, is_frame: bool) -> pa.Array:
    return pa.array(values, from_pandas=is_frame and _nan_is_null(wanted, [float]))


def _numbers(values: list[Any], kinds: Collection[type], wanted: pa.DataType | None) -> pa.Array:
    if all(issubclass(kind, int) for kind in kinds):
        try:
            return pa.array(values, pa.int64())
        except OverflowError:
            pass
    if all(issubclass(kind, float) for kind in kinds):
        doubles = pa.array(values, pa.float64())
        return _narrowed(doubles) if wanted == pa.float32() else doubles
    if wanted is not None and pa.types.is_floating(wanted):
        return pa.array(_each(lambda number: _scalars.as_float(number, wanted), values), wanted)
    if any(issubclass(kind, float) for kind in kinds) and not _scalars.is_exact_number(wanted):
        return _numbers(values, kinds, pa.float64())
    return _decimals(_each(_scalars.as_decimal, values))


def _narrowed(doubles: pa.Array) -> pa.Array:
    """The nearest floats. If one is beyond their range, the doubles stay, to be refused."""
    import pyarrow.compute as pc

    floats = doubles.cast(pa.float32())
    return floats if pc.is_inf(floats).equals(pc.is_inf(doubles)) else doubles


def _decimals(values: list[decimal.Decimal | None]) -> pa.Array:
    """With all 38 digits, since later values of a new column may be larger than these."""
    present = [value for value in values if value is not None]
    whole = max(value.adjusted() + 1 if value else 0 for value in present)
    written = max(-int(value.as_tuple().exponent) for value in present)
    scale = max(min(written, _MOST_DIGITS - max(whole, 0)), 0)
    unit = decimal.Decimal(1).scaleb(-scale)
    exactly = decimal.Context(_MOST_DIGITS, traps=[decimal.Inexact, decimal.InvalidOperation])

    def scaled(value: decimal.Decimal) -> decimal.Decimal:
        try:
            return exactly.quantize(value, unit)
        except decimal.DecimalException as error:
            reason = f"{value} and its column's other values need more than {_MOST_DIGITS} digits"
            raise InvalidInputError(reason) from error

    return pa.array(_each(scaled, values), pa.decimal128(_MOST_DIGITS, scale))


def _texts_or_bytes(
    values: list[Any], kinds: Collection[type], wanted: pa.DataType | None
) -> pa.Array:
    if all(issubclass(kind, str) for kind in kinds):
        return pa.array(values, pa.string())
    if all(issubclass(kind, _BYTES) for kind in kinds):
        return pa.array(values, pa.binary())
    are_uuids = [issubclass(kind, uuid.UUID) for kind in kinds]
    if wanted == pa.string():
        spelled = [str(value) if isinstance(value, uuid.UUID) else value for value in values]
        return pa.array(spelled, pa.string())
    if all(are_uuids):
        return pa.array(_each(lambda value: value.bytes, values), pa.binary(16))
    if wanted == pa.binary() and not any(are_uuids):
        return pa.array(values, pa.binary())
    raise _unconvertible(values, kinds)


def _moments(values: list[Any], kinds: Collection[type]) -> pa.Array:
    if kinds == {datetime.date}:
        return pa.array(values, pa.date32())
    if kinds == {datetime.datetime}:
        zones = {None if value.utcoffset() is None else "UTC" for value in filter(None, values)}
        if len(zones) == 1:
            return pa.array(values, pa.timestamp("us", *zones))
    moments = _each(Moment.of, values)
    is_zoned = next(filter(None, moments)).is_zoned
    has_nanos = any(moment and moment.nanos % 1000 for moment in moments)

    def ticks(moment: Moment) -> int:
        if moment.is_zoned != is_zoned:
            raise InvalidInputError("times with and without a zone do not go together")
        count = moment.nanos if has_nanos else moment.nanos // 1000
        if not -(2**63) <= count < 2**63:
            raise InvalidInputError(f"{moment} is out of range for timestamps this fine")
        return count

    of = pa.timestamp("ns" if has_nanos else "us", "UTC" if is_zoned else None)
    return pa.array(_each(ticks, moments), of)


def _unzoned(time: datetime.time) -> datetime.time:
    if time.tzinfo is not None:
        raise InvalidInputError(f"a time of day cannot keep the zone of {time}")
    return time


def _nested(
    values: list[Any], kinds: Collection[type], wanted: pa.DataType | None, is_frame: bool
) -> pa.Array:
    if wanted is not None and pa.types.is_map(wanted):
        entry = pa.struct([wanted.key_field, wanted.item_field])
        return _lists(_each(_entries, values), entry, is_frame)
    if wanted is not None and pa.types.is_struct(wanted):
        return _rows(_each(lambda row: _by_name(row, wanted), values), wanted, is_frame)
    are_mappings = [issubclass(kind, Mapping) for kind in kinds]
    if all(are_mappings):
        return _rows(values, pa.struct([]), is_frame)
    if any(are_mappings):
        raise _unconvertible(values, kinds)
    return _lists(values, getattr(wanted, "value_type", None), is_frame)


def _entries(value: Any) -> Any:
    return value.items() if isinstance(value, Mapping) else value


def _by_name(row: Any, of: pa.StructType) -> Mapping[Any, Any]:
    """A row may also be a tuple of all its fields, or a list of pairs of a name and a value."""
    if isinstance(row, Mapping):
        return row
    if hasattr(row, "_asdict") and set(row._fields) <= set(of.names):
        return dict(row._asdict())
    if isinstance(row, tuple) and len(row) == of.num_fields:
        return dict(zip(of.names, row, strict=True))
    if isinstance(row, list) and all(isinstance(pair, tuple) and len(pair) == 2 for pair in row):
        named = {name: value for name, value in row if isinstance(name, str)}
        if len(named) == len(row):
            return named
    raise InvalidInputError(f"this {type(row).__name__} is no row of {', '.join(of.names)}")


def _rows(rows: list[Any], of: pa.StructType, is_frame: bool) -> pa.Array:
    """With the fields of `of`, and any others that a row names."""
    fields = {field.name: field.type for field in of}
    for number, row in enumerate(rows):
        for name in row or ():
            if not isinstance(name, str):
                raise Misfit(f"the key {name!r} names no field, and the column is no map", number)
            fields.setdefault(name, None)
    if not fields:
        return pa.array(_each(dict, rows), pa.struct([]))
    children = []
    for name, wanted in fields.items():
        values = [None if row is None else row.get(name) for row in rows]
        try:
            children.append(array(values, wanted, is_frame=is_frame))
        except Misfit as misfit:
            raise Misfit(f"field `{name}`: {misfit}", misfit.row) from None
    return pa.StructArray.from_arrays(children, list(fields), mask=_nulls(rows))


def _lists(lists: list[Any], wanted: pa.DataType | None, is_frame: bool) -> pa.Array:
    lists = _each(_elements, lists)
    lengths = (0 if each is None else len(each) for each in lists)
    offsets = [0, *itertools.accumulate(lengths)]
    present = [each for each in lists if each is not None]
    if _are_alike_ndarrays(present):
        elements = _numpy_numbers(sys.modules["numpy"].concatenate(present), wanted, is_frame)
    else:
        try:
            elements = array(list(itertools.chain(*present)), wanted, is_frame=is_frame)
        except Misfit as misfit:
            raise Misfit(str(misfit), bisect.bisect_right(offsets, misfit.row) - 1) from None
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), elements, mask=_nulls(lists))


def _elements(values: Any) -> Collection[Any]:
    polars = sys.modules.get("polars")
    if polars is not None and isinstance(values, polars.Series) and not values.dtype.is_object():
        # Polars would cut nanoseconds off the values that it iterates.
        return list(values.to_arrow())
    return values if isinstance(values, Collection) else list(values)


def _are_alike_ndarrays(lists: list[Any]) -> bool:
    """Whether all are flat numpy arrays of one type of number, as embeddings are."""
    numpy = sys.modules.get("numpy")
    if numpy is None or any(type(each) is not numpy.ndarray or each.ndim != 1 for each in lists):
        return False
    types = {each.dtype for each in lists}
    return len(types) == 1 and types.pop().kind in "biuf"


def _nulls(values: list[Any]) -> pa.Array:
    return pa.array([value is None for value in values], pa.bool_())
