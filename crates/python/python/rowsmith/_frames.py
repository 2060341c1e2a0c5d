"""pandas frames, on their way in and out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from rowsmith._scalars import FIRST_AMBIGUOUS_FLOAT
from rowsmith.errors import InvalidInputError

if TYPE_CHECKING:
    import pandas


def named_columns(frame: pandas.DataFrame) -> list[tuple[str, Any]]:
    """The named levels of the index, which are data, and then the columns."""
    columns = [(str(name), values) for name, values in frame.items()]
    levels = []
    for level, name in enumerate(frame.index.names):
        if name is None:
            continue
        values = frame.index.get_level_values(level)
        # `set_index(drop=False)` leaves the column too.
        if name not in frame.columns or not values.array.equals(frame[name].array):
            levels.append((str(name), values))
    return levels + columns


def check_index(frame: pandas.DataFrame) -> None:
    """Refuses an unnamed index, unless it only holds positions."""
    import pandas

    for level, name in enumerate(frame.index.names):
        of = frame.index.get_level_values(level).dtype
        if name is None and len(frame) and not pandas.api.types.is_integer_dtype(of):
            raise InvalidInputError(
                f"the frame's index holds {of} values but has no name; store it with "
                "`rename_axis(name)`, or drop it with `reset_index(drop=True)`"
            )


def to_pandas(table: pa.Table) -> pandas.DataFrame:
    """With pyarrow's types for pandas, except where those would change a value."""
    import pandas

    frame = table.to_pandas()
    for index, column in enumerate(table.columns):
        if pa.types.is_nested(column.type):
            if _changes_inside(column):
                frame.isetitem(index, pandas.Series(column.to_pylist(), dtype=object))
        elif _rounds(column):
            frame.isetitem(index, pandas.Int64Dtype().__from_arrow__(column))
        elif _has_nan(column):
            frame.isetitem(index, pandas.arrays.ArrowExtensionArray(column))
    return frame


def _rounds(values: pa.ChunkedArray) -> bool:
    """Whether a null makes floats of integers that are too large for them."""
    import pyarrow.compute as pc

    if values.type != pa.int64() or values.null_count in (0, len(values)):
        return False
    bounds = pc.min_max(values).as_py().values()
    return any(abs(bound) >= FIRST_AMBIGUOUS_FLOAT for bound in bounds)


def _has_nan(values: pa.ChunkedArray) -> bool:
    """pandas would take it for a null."""
    import pyarrow.compute as pc

    return pa.types.is_floating(values.type) and bool(pc.any(pc.is_nan(values)).as_py())


def _changes_inside(values: pa.ChunkedArray) -> bool:
    """Whether pyarrow would change one of `values` if they were nested, or one inside them."""
    of = values.type
    if pa.types.is_floating(of):
        return bool(values.null_count)
    if pa.types.is_timestamp(of):
        # It drops the zone, and gives bare counts of nanoseconds.
        return of.tz is not None or of.unit == "ns"
    if pa.types.is_struct(of):
        return any(map(_changes_inside, values.flatten()))
    if pa.types.is_nested(of):
        parts = [_elements(chunk) for chunk in values.chunks]
        return _changes_inside(pa.chunked_array(parts, of.field(0).type))
    return _rounds(values)


def _elements(lists: pa.Array) -> pa.Array:
    """The elements or entries of `lists`, with the nulls that turn integers into floats."""
    if pa.types.is_map(lists.type) or lists.type.value_type == pa.int64():
        return lists.values
    return lists.flatten()
