"""Random Arrow types with awkward Python values, and what it means to store one exactly."""

import datetime
import decimal
import math

import numpy as np
import pandas
import pyarrow as pa

Decimal = decimal.Decimal
DAY = datetime.date(2026, 1, 31)
NOON = datetime.datetime(2026, 1, 31, 12)
UTC = datetime.timezone.utc
NEPAL = datetime.timezone(datetime.timedelta(hours=5, minutes=45))
FLOATS = [0.0, -0.0, 1.5, 7.0, math.nan, math.inf]

# The types of one family can hold some of each other's values.
FAMILIES = [
    {
        pa.int8(): [0, 1, -128, 127],
        pa.int32(): [0, 300, 2**24 + 1, -(2**31)],
        pa.int64(): [1, 2**53 + 1, -(2**53) - 1, 2**63 - 1, -(2**63)],
        pa.float32(): [*FLOATS, float(np.float32(0.1)), 2.0**24],
        pa.float64(): [*FLOATS, 0.1, 1.7, 2.0**53, 1e300, 5e-324],
        pa.decimal128(5, 2): [Decimal("1.70"), Decimal("-999.99"), Decimal("3.00")],
        pa.decimal128(38, 0): [Decimal(2**64), Decimal("9" * 38), Decimal(2)],
        pa.decimal128(38, 20): [Decimal("0.1"), Decimal("1." + "0" * 19 + "1"), Decimal(5)],
        pa.bool_(): [True, False],
    },
    {
        pa.string(): ["", "a\0b", "ünï", "a text that no view holds inline"],
        pa.binary(): [b"", b"a\0", b"\xff\xfe", b"bytes that no view holds inline"],
    },
    {
        pa.date32(): [DAY, datetime.date.min, datetime.date.max],
        pa.timestamp("ms"): [NOON, NOON.replace(hour=0), datetime.datetime(1, 1, 1, 0, 0, 0, 1000)],
        pa.timestamp("us"): [NOON.replace(microsecond=1), datetime.datetime.max],
        pa.timestamp("ns"): [pandas.Timestamp(-1), pandas.Timestamp(NOON), pandas.Timestamp.max],
    },
    {
        pa.timestamp("us", "UTC"): [NOON.replace(tzinfo=UTC), NOON.replace(tzinfo=NEPAL)],
        pa.timestamp("ns", "UTC"): [pandas.Timestamp(1, tz=NEPAL), pandas.Timestamp(0, tz=UTC)],
    },
    {pa.time32("ms"): [datetime.time(), datetime.time(23, 59, 59, 999_000)]},
]
VALUES = {of: values for family in FAMILIES for of, values in family.items()}


def random_type(random, depth=3):
    shape = random.choice(["leaf", "leaf", "row", "row", "list", "map", "vector"])
    if depth == 0 or shape == "leaf":
        return random.choice(list(VALUES))
    if shape == "row":
        return pa.struct({name: random_type(random, depth - 1) for name in ("a", "b")})
    if shape == "list":
        return pa.list_(random_type(random, depth - 1))
    if shape == "map":
        return pa.map_(random.choice([pa.string(), pa.int64()]), random_type(random, depth - 1))
    return pa.list_(random.choice([pa.float32(), pa.float64(), pa.int64()]), 2)


def relative(random, of):
    """A type of the same shape, with other leaves and perhaps a misspelt field."""
    if pa.types.is_struct(of):
        names = random.choices([["a", "b"], ["b", "a"], ["a", "bb"]], [6, 2, 1])[0]
        return pa.struct({name: relative(random, of.field(name[0]).type) for name in names})
    if pa.types.is_map(of):
        return pa.map_(of.key_type, relative(random, of.item_type))
    if pa.types.is_nested(of):
        return pa.list_(relative(random, of.value_type))
    return random.choice(next(list(family) for family in FAMILIES if of in family))


def random_value(random, of):
    if random.random() < 0.2:
        return None
    if pa.types.is_struct(of):
        return {field.name: random_value(random, field.type) for field in of}
    if pa.types.is_map(of):
        keys = random.sample(VALUES[of.key_type], random.randrange(3))
        return [(key, random_value(random, of.item_type)) for key in keys]
    if pa.types.is_fixed_size_list(of):
        return random.choices(VALUES[of.value_type], k=of.list_size)
    if pa.types.is_list(of):
        return [random_value(random, of.value_type) for _ in range(random.randrange(3))]
    return random.choice(VALUES[of])


def is_kept(given, stored, of):
    """Whether `stored`, from a column of the type `of`, is the value `given`."""
    if given is None or stored is None:
        return given is stored
    if pa.types.is_struct(of):
        fields = (is_kept(given.get(f.name), stored[f.name], f.type) for f in of)
        return given.keys() <= stored.keys() and all(fields)
    if pa.types.is_map(of):
        given, stored = dict(given), dict(stored)
        items = (is_kept(given[key], stored[key], of.item_type) for key in given)
        return given.keys() == stored.keys() and all(items)
    if pa.types.is_nested(of):
        pairs = zip(given, stored, strict=True)
        return len(given) == len(stored) and all(is_kept(*pair, of.value_type) for pair in pairs)
    if isinstance(given, float) and isinstance(stored, float):
        with np.errstate(over="ignore"):
            near = float(np.float32(given)) if of == pa.float32() else given
        return repr(near) == repr(stored) and math.isinf(given) == math.isinf(stored)
    return given == stored or bool(_readings(given) & _readings(stored))


def _readings(value):
    """The values of other types that are the same as `value`."""
    if isinstance(value, float) and abs(value) < 2**53 and not value.is_integer():
        is_narrow = float(np.float32(value)) == value
        return {Decimal(repr(value)), Decimal(str(np.float32(value) if is_narrow else value))}
    if isinstance(value, str):
        return {value.encode()}
    if type(value) is datetime.date:
        return {datetime.datetime.combine(value, datetime.time())}
    return {value}
