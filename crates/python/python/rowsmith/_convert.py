"""Python's values in the forms that the native module takes."""

from __future__ import annotations

import datetime
import decimal
import itertools
import numbers
import sys
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from rowsmith import _files
from rowsmith.errors import InvalidInputError


def source(data: Any) -> Any:
    """`data` as files, as an Arrow C stream, or as a schema with an iterator of batches."""
    return _files.named_by(data) or _in_memory(data)


def _in_memory(data: Any) -> Any:
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(data, pandas.DataFrame):
        # A named index is data, such as `_ROW_ID`; an unnamed one only numbers the rows.
        named = [name for name in data.index.names if name is not None]
        return pa.Table.from_pandas(
            data.reset_index(named) if named else data, preserve_index=False
        )
    if isinstance(data, pa.RecordBatchReader):
        return data.schema, iter(data)
    if isinstance(data, Mapping):
        return pa.table({name: _column(name, values) for name, values in data.items()})
    if hasattr(data, "__arrow_c_stream__"):
        return data
    if isinstance(data, Iterable) and not isinstance(data, str | bytes):
        return _chained(data)
    raise TypeError(f"expected Arrow data or a pandas frame, not {type(data).__name__}")


def reader(data: Any) -> pa.RecordBatchReader:
    """`data` as a reader."""
    converted = _in_memory(data)
    if isinstance(converted, tuple):
        return pa.RecordBatchReader.from_batches(*converted)
    return pa.RecordBatchReader.from_stream(converted)


def table(stream: Any) -> pa.Table:
    """All rows of an Arrow C stream. `pa.table` would first import pandas, which is slow."""
    return pa.RecordBatchReader.from_stream(stream).read_all()


def _chained(parts: Iterable[Any]) -> tuple[pa.Schema, Any]:
    readers = map(reader, parts)
    first = next(readers, None)
    if first is None:
        raise InvalidInputError("the input is empty, so its columns are unknown")
    return first.schema, itertools.chain(first, itertools.chain.from_iterable(readers))


def _column(name: str, values: Any) -> Any:
    if getattr(values, "ndim", None) == 2:
        return vectors(values)
    return _many(values, f"data is given by column, not by row, so `{name}`")


def vectors(rows: Any) -> pa.Array:
    """Each row of a matrix as a vector."""
    matrix = rows.__array__()
    return pa.FixedSizeListArray.from_arrays(pa.array(matrix.ravel()), matrix.shape[1])


def _many(values: Any, what: str) -> Any:
    """Refuses a lone value. pyarrow would take a string for a list of its characters."""
    if isinstance(values, str | bytes | numbers.Number):
        raise InvalidInputError(f"{what} must be a list of values, not one {type(values).__name__}")
    return values


def row_ids(ids: Any) -> pa.Array:
    """`ids` as one array of 64-bit integers."""
    try:
        if hasattr(ids, "__arrow_c_stream__") and not hasattr(ids, "iloc"):
            array = pa.chunked_array(ids).combine_chunks()
        else:
            array = pa.array(_many(ids, "row ids"))
        if not pa.types.is_boolean(array.type):
            return array.cast(pa.int64())
    except (pa.ArrowException, OverflowError) as error:
        raise InvalidInputError(f"row ids must be 64-bit integers: {error}") from error
    raise InvalidInputError("row ids must be integers, not a mask of booleans")


def options(given: Mapping[str, Any] | None) -> dict[str, str]:
    """Options with their values as Paimon spells them."""
    return {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in (given or {}).items()
    }


def names(given: str | Iterable[str]) -> list[str]:
    """One name or several, as a list."""
    return [given] if isinstance(given, str) else list(given)


def literal(value: Any) -> Any:
    """A constant in a condition or partition."""
    if isinstance(value, pa.Scalar):
        value = value.as_py()
    pandas = sys.modules.get("pandas")
    if value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT)):
        return "Null"
    if isinstance(value, bool):
        return {"Bool": value}
    if isinstance(value, numbers.Real | decimal.Decimal):
        return {"Number": str(value)}
    if isinstance(value, datetime.date | datetime.time):
        return {"Text": value.isoformat()}
    if isinstance(value, bytes | bytearray):
        return {"Bytes": list(value)}
    if isinstance(value, str | uuid.UUID):
        return {"Text": str(value)}
    if type(value).__module__ == "numpy":
        return literal(pa.array([value])[0])
    raise InvalidInputError(f"a {type(value).__name__} cannot be a constant")


def partition(values: Mapping[str, Any]) -> dict[str, Any]:
    """Values of partition columns."""
    return {column: literal(value) for column, value in values.items()}
