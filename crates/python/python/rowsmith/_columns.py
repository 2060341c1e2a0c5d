"""Columns of any library, as Arrow arrays that the native module imports unchanged."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import pyarrow as pa

from rowsmith import _cells
from rowsmith.errors import InvalidInputError

Types: TypeAlias = Callable[[str], pa.DataType | None]
"""The type of the table's column that an input's column is for. It is asked only where needed."""

_POLARS_WITH_SOUND_SLICES = (1, 44)
"""An earlier one may export a slice of structs or arrays with a wrong offset. A copy has none."""


def unknown(name: str) -> None:
    """The `Types` of a table that does not exist yet."""


def types_in(schema: pa.Schema) -> Types:
    return {field.name: field.type for field in schema}.get


def column(name: str, values: Any, types: Types) -> pa.Array | pa.ChunkedArray:
    """The `values` of the column `name`: an array, series or matrix, or any other iterable."""
    try:
        return _converted(values, lambda: types(name))
    except _cells.Misfit as misfit:
        error = InvalidInputError(f"column `{name}`, row {misfit.row}: {misfit}")
        error.column, error.row = name, misfit.row
        raise error from None
    except (pa.ArrowException, ArithmeticError, RecursionError, UnicodeError) as error:
        raise InvalidInputError(f"column `{name}`: {error}") from error


def whole(name: str, values: Any, types: Types) -> pa.Array:
    """A column as one array, ready for the native module."""
    array = column(name, values, types)
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    return importable(name, array, types)


def is_column(values: Any) -> bool:
    """pyarrow would take a string for its characters, and a dictionary for its keys."""
    if isinstance(values, Mapping) or getattr(values, "ndim", 1) == 0:
        return False
    return _is_arrow(values) or _cells.is_nested(type(values))


def _is_arrow(values: Any) -> bool:
    return hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__")


def _converted(values: Any, wanted: Callable[[], pa.DataType | None]) -> Any:
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if getattr(values, "ndim", None) == 2:
        return _vectors(values, wanted)
    if pandas is not None and isinstance(values, pandas.Series | pandas.Index | pandas.Categorical):
        return _of_pandas(pandas.Series(values, copy=False), wanted)
    if polars is not None and isinstance(values, polars.Series):
        return _of_polars(values, wanted)
    if hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_array__"):
        return pa.array(values)
    if hasattr(values, "__arrow_c_stream__"):
        return pa.chunked_array(values)
    if hasattr(values, "__array__"):
        return _of_numpy(_ndarray(values), wanted)
    return _cells.array(list(values), wanted())


def _of_pandas(series: Any, wanted: Callable[[], pa.DataType | None]) -> Any:
    if series.dtype == "category":
        codes = series.cat.codes.to_numpy()
        categories = _converted(series.cat.categories, wanted)
        return categories.take(pa.array(codes, mask=codes < 0))
    if series.dtype == object:
        return _cells.array(_cells.without_nan(series.tolist()), wanted(), is_frame=True)
    return pa.array(series)


def _of_polars(series: Any, wanted: Callable[[], pa.DataType | None]) -> Any:
    import polars

    if series.dtype.is_object():
        # Polars would export the addresses of the objects.
        return _cells.array(series.to_list(), wanted())
    release = tuple(map(int, polars.__version__.split(".")[:2]))
    if series.dtype.is_nested() and release < _POLARS_WITH_SOUND_SLICES:
        series = series.gather(polars.int_range(len(series), eager=True))
    # Polars 1.32 cannot export a series of timestamps or decimals, but it can a frame.
    return pa.RecordBatchReader.from_stream(series.to_frame()).read_all().column(0)


def _of_numpy(array: Any, wanted: Callable[[], pa.DataType | None]) -> Any:
    if array.ndim == 1 and array.dtype.kind in "biufM":
        return pa.array(array)
    # pyarrow would end numpy's strings at their first zero.
    return _cells.array(list(array), wanted())


def _ndarray(values: Any) -> Any:
    import numpy

    return values if isinstance(values, numpy.ma.MaskedArray) else numpy.asarray(values)


def _vectors(rows: Any, wanted: Callable[[], pa.DataType | None]) -> pa.Array:
    """Each row of a matrix as a vector."""
    matrix = _ndarray(rows)
    elements = _of_numpy(matrix.ravel(), lambda: getattr(wanted(), "value_type", None))
    if matrix.shape[1] == 0:
        return pa.array([[]] * len(matrix), pa.list_(elements.type))
    return pa.FixedSizeListArray.from_arrays(elements, matrix.shape[1])


def needs_care(of: pa.DataType) -> bool:
    """Whether `importable` may change an array of this type."""
    return isinstance(of, pa.UuidType | pa.Bool8Type) or _is_ragged(of) or _has_inner_row(of)


def importable(name: str, array: pa.Array, types: Types) -> pa.Array:
    """`array` in a form that means the same to the native module, which sees only storage types."""
    if isinstance(array.type, pa.UuidType) and types(name) == pa.string():
        return _cells.array(array.to_pylist(), pa.string())
    if isinstance(array.type, pa.Bool8Type):
        return array.storage.cast(pa.bool_())
    if _is_ragged(array.type):
        if array.type.ndim != 1:
            raise InvalidInputError(f"column `{name}` has arrays of {array.type.ndim} dimensions")
        return array.storage.flatten()[array.type.storage_type.get_field_index("data")]
    if _has_inner_row(array.type):
        # Rust's Arrow applies the offset of a sliced array twice to such a row. A copy has none.
        is_encoded = pa.types.is_dictionary(array.type)
        return pa.concat_arrays([array.dictionary_decode() if is_encoded else array])
    return array


def _is_ragged(of: pa.DataType) -> bool:
    """Whether it is Ray Data's type for arrays of differing lengths."""
    return getattr(of, "extension_name", None) == "ray.data.arrow_variable_shaped_tensor"


def _has_inner_row(of: pa.DataType) -> bool:
    """Whether a struct lies directly inside a struct or a fixed-size list, at any depth."""
    shares_offset = pa.types.is_struct(_storage(of)) or pa.types.is_fixed_size_list(_storage(of))
    return any(
        (shares_offset and pa.types.is_struct(child)) or _has_inner_row(child)
        for child in _children(_storage(of))
    )


def _children(of: pa.DataType) -> Iterable[pa.DataType]:
    return (_storage(of.field(index).type) for index in range(of.num_fields))


def _storage(of: pa.DataType) -> pa.DataType:
    """The type of the arrays that hold the values of `of`."""
    if pa.types.is_dictionary(of):
        return _storage(of.value_type)
    return of.storage_type if isinstance(of, pa.BaseExtensionType) else of
