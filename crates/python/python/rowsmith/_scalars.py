"""Single values of any library, as plain Python values and as constants."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import math
import struct
import sys
import uuid
from typing import Any

import pyarrow as pa

from rowsmith.errors import InvalidInputError

FIRST_AMBIGUOUS_FLOAT = 2.0**53
"""From here on, a float stands for several integers."""

_EPOCH = datetime.datetime(1970, 1, 1)
_NANOS_PER = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


@dataclasses.dataclass(frozen=True)
class Moment:
    """A timestamp that may be too fine or too far away for a `datetime`."""

    nanos: int
    """Since 1970, in UTC if it is zoned."""
    is_zoned: bool

    @classmethod
    def of(cls, value: datetime.date | Moment) -> Moment:
        """A date is its midnight."""
        if isinstance(value, Moment):
            return value
        if not isinstance(value, datetime.datetime):
            value = datetime.datetime.combine(value, datetime.time())
        offset = value.utcoffset()
        elapsed = value.replace(tzinfo=None) - _EPOCH - (offset or datetime.timedelta())
        return cls(elapsed // datetime.timedelta(microseconds=1) * 1000, offset is not None)

    def __str__(self) -> str:
        seconds, nanos = divmod(self.nanos, 10**9)
        try:
            whole = _EPOCH + datetime.timedelta(seconds=seconds)
        except OverflowError as error:
            raise InvalidInputError("a timestamp is outside the years 1 to 9999") from error
        fraction = f".{nanos:09}".removesuffix("000") if nanos else ""
        return whole.isoformat() + fraction + ("+00:00" if self.is_zoned else "")


def plain(value: Any) -> Any:
    """What a scalar of Arrow, numpy or pandas stands for, or a blob, vector or variant of ours.
    Any other value is left as it is."""
    if isinstance(value, pa.Scalar):
        return _of_arrow(value)
    if hasattr(type(value), "_as_cell"):
        return value._as_cell()
    pandas = sys.modules.get("pandas")
    if pandas is not None:
        if value is pandas.NA or value is pandas.NaT:
            return None
        if isinstance(value, pandas.Timestamp):
            return Moment(_nanos(value.to_datetime64()), value.tzinfo is not None)
    numpy = sys.modules.get("numpy")
    if numpy is not None:
        if isinstance(value, numpy.ndarray) and value.ndim == 0:
            return None if numpy.ma.is_masked(value) else plain(value[()])
        if isinstance(value, numpy.generic):
            return _of_numpy(value)
    return value


def _of_arrow(scalar: pa.Scalar) -> Any:
    if not scalar.is_valid:
        return None
    of = scalar.type
    if pa.types.is_timestamp(of):
        return Moment(scalar.value * _NANOS_PER[of.unit], of.tz is not None)
    if of == pa.time64("ns") and scalar.value % 1000:
        raise InvalidInputError(f"a time of day cannot keep the nanoseconds of {scalar!r}")
    if pa.types.is_struct(of):
        return dict(scalar.items())
    if isinstance(scalar, pa.ListScalar):
        return list(scalar.values)
    return plain(scalar.as_py())


def _of_numpy(value: Any) -> Any:
    if value.dtype.kind == "m":
        # Its `item` may be a bare count.
        return None if value != value else value
    if value.dtype.kind != "M":
        return value.item()
    if value != value:
        return None
    if type(day := value.item()) is datetime.date:
        return day
    return Moment(_nanos(value), is_zoned=False)


def _nanos(timestamp: Any) -> int:
    """A numpy timestamp as nanoseconds since 1970."""
    for unit, nanos in _NANOS_PER.items():
        ticks = timestamp.astype(f"datetime64[{unit}]")
        if ticks == timestamp:
            return int(ticks.astype("int64")) * nanos
    raise InvalidInputError(f"{timestamp} is finer than a nanosecond")


def is_exact_number(of: pa.DataType | None) -> bool:
    return of is not None and (pa.types.is_integer(of) or pa.types.is_decimal(of))


def as_float(number: int | float | decimal.Decimal, of: pa.DataType) -> float:
    """`number` in the float type `of`. A float has no width and may round; no other number may."""
    name = "FLOAT" if of == pa.float32() else "DOUBLE"
    try:
        near = float(number)
        if of == pa.float32():
            (near,) = struct.unpack("<f", struct.pack("<f", near))
    except (OverflowError, ValueError) as error:
        raise InvalidInputError(f"{number} does not fit {name}") from error
    if isinstance(number, float) or near == number or math.isnan(near):
        return near
    exact = decimal.Decimal(number)
    if decimal.Decimal(f"{near:.{places(exact)}f}") != exact:
        raise InvalidInputError(f"{number} does not fit {name} exactly")
    return near


def as_decimal(number: int | float | decimal.Decimal) -> decimal.Decimal:
    """`number` for an integer or decimal column. A float is the shortest decimal for it."""
    exact = decimal.Decimal(float.__repr__(number) if isinstance(number, float) else number)
    if not exact.is_finite():
        raise InvalidInputError(f"{number} fits only a float column")
    if isinstance(number, float) and abs(number) >= FIRST_AMBIGUOUS_FLOAT:
        raise InvalidInputError(
            f"the float {number} may be a rounded number, as any from 2^53 on; "
            "give an integer or a decimal"
        )
    return exact


def places(number: decimal.Decimal) -> int:
    """How many digits a finite `number` needs after its point."""
    _, digits, exponent = number.as_tuple()
    needed = "".join(map(str, digits)).rstrip("0")
    return max(len(needed) - len(digits) - int(exponent), 0) if needed else 0


def literal(value: Any, wanted: pa.DataType | None = None) -> Any:
    """A constant that meets a column of the type `wanted`, which then judges it."""
    value = plain(value)
    if value is None:
        return "Null"
    if isinstance(value, bool):
        return {"Bool": value}
    if isinstance(value, int):
        return {"Number": int.__repr__(value)}
    if isinstance(value, float):
        # The shortest spelling of a large float is another integer.
        is_large = abs(value) >= FIRST_AMBIGUOUS_FLOAT
        return {"Number": f"{value:.1f}" if is_large else float.__repr__(value)}
    if isinstance(value, decimal.Decimal):
        return {"Number": str(value)}
    if isinstance(value, datetime.date | datetime.time):
        return {"Text": value.isoformat()}
    if isinstance(value, uuid.UUID) and wanted == pa.binary():
        return {"Bytes": list(value.bytes)}
    if isinstance(value, uuid.UUID | Moment):
        return {"Text": str(value)}
    if isinstance(value, bytes | bytearray | memoryview):
        return {"Bytes": list(bytes(value))}
    if isinstance(value, str):
        # `str` would give the name of an enum's member.
        return {"Text": str.__str__(value)}
    raise InvalidInputError(f"a {type(value).__name__} cannot be a constant")


def stored_literal(value: Any, wanted: pa.DataType | None) -> Any:
    """A constant to store in a column of the type `wanted`, held to the rules for input data."""
    value = plain(value)
    if isinstance(value, int | float | decimal.Decimal) and not isinstance(value, bool):
        if is_exact_number(wanted):
            value = as_decimal(value)
        elif wanted is not None and pa.types.is_floating(wanted):
            value = as_float(value, wanted)
    return literal(value, wanted)
