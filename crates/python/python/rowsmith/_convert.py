"""Python's values in the forms that the native module takes."""

from __future__ import annotations

import functools
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from rowsmith import _columns, _files, _frames, _native, _scalars
from rowsmith._columns import Types
from rowsmith.errors import InvalidInputError, RowsmithError

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


class Source(NamedTuple):
    """Rows for the native module. A later batch may have other types than `schema`."""

    schema: pa.Schema
    batches: Iterator[pa.RecordBatch]


def types_of(table: Callable[[], _native.Table | None]) -> Types:
    """The column types of `table`, if it exists. Its schema is read once, when first needed."""

    @functools.cache
    def read() -> Types:
        found = table()
        fields = [] if found is None else found.schema()["fields"]
        return _columns.types_in(pa.schema(_native.arrow_schema(fields)))

    return lambda name: read()(name)


def source(data: Any, types: Types = _columns.unknown) -> _native.Files | Source:
    """The data of a change: the files that `data` names, or else its rows."""
    return _files.named_by(data) or streamed(data, types)


def streamed(data: Any, types: Types = _columns.unknown) -> Source:
    """Any rows that a caller may give, with every value as it is."""
    if isinstance(data, Source):
        return data
    data = _started(data)
    if isinstance(data, pa.RecordBatchReader):
        return _importable(data.schema, iter(data), types)
    rows = _in_memory(data, types)
    if rows is not None:
        return _importable(rows.schema, iter(rows.to_batches()), types)
    if hasattr(data, "__arrow_c_stream__"):
        return _imported(data, types)
    if isinstance(data, Iterable) and not isinstance(data, str | bytes):
        return _chained(data, types)
    raise TypeError(f"expected Arrow data or a pandas frame, not {type(data).__name__}")


def _started(data: Any) -> Any:
    """The rows of a lazy frame, a dataset or a scanner. Other data is left as it is."""
    polars = sys.modules.get("polars")
    datasets = sys.modules.get("pyarrow.dataset")
    if polars is not None and isinstance(data, polars.LazyFrame):
        if not hasattr(data, "collect_batches"):
            return data.collect()
        # There may be no batch to tell the columns.
        return itertools.chain([data.clear().collect()], data.collect_batches())
    if datasets is not None and isinstance(data, datasets.Dataset):
        return data.scanner().to_reader()
    if datasets is not None and isinstance(data, datasets.Scanner):
        return data.to_reader()
    return data


def batch(data: Any, types: Types) -> pa.RecordBatch:
    """One Arrow batch, for a writer that takes them singly."""
    given = data if isinstance(data, pa.RecordBatch) else pa.record_batch(data)
    return next(_importable(given.schema, iter([given]), types).batches)


def columns(named: Iterable[tuple[str, Any]], types: Types) -> pa.Table:
    """The table of these columns, each with its name."""
    arrays, labels = [], []
    for name, values in named:
        _check_many(values, f"data is given by column, not by row, so `{name}`")
        arrays.append(_columns.column(name, values, types))
        labels.append(name)
        if len(arrays[-1]) != len(arrays[0]):
            raise InvalidInputError(
                f"column `{name}` has {len(arrays[-1])} values, "
                f"and `{labels[0]}` has {len(arrays[0])}"
            )
    return pa.Table.from_arrays(arrays, names=labels)


def table(stream: Any) -> pa.Table:
    """All rows of an Arrow C stream. `pa.table` would first import pandas, which is slow."""
    return pa.RecordBatchReader.from_stream(stream).read_all()


def first_rows(schema: pa.Schema, batches: Iterator[pa.RecordBatch], count: int) -> pa.Table:
    """The first `count` rows of `batches`, of which no more are read than that takes."""
    taken = []
    while count > 0 and (rows := next(batches, None)) is not None:
        taken.append(rows.slice(0, count))
        count -= rows.num_rows
    return pa.Table.from_batches(taken, schema)


def _is_records(data: Any) -> bool:
    """Whether it is a list of rows. A list of dictionaries of columns has no single value."""
    if not isinstance(data, list | tuple) or not all(isinstance(row, Mapping) for row in data):
        return False
    return any(not _columns.is_column(value) for row in data for value in row.values())


def _by_column(records: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, list[Any]]]:
    """A missing key is refused, since as a null it would erase a cell."""
    for name in dict.fromkeys(name for record in records for name in record):
        lacking = next((row for row, record in enumerate(records) if name not in record), None)
        if lacking is not None:
            raise InvalidInputError(
                f"record {lacking} has no `{name}`, which others have; give None for a null"
            )
        yield name, [record[name] for record in records]


def _in_memory(data: Any, types: Types) -> pa.Table | None:
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if isinstance(data, pa.Table):
        return data
    if isinstance(data, pa.ChunkedArray) and pa.types.is_struct(data.type):
        return pa.Table.from_arrays(data.flatten(), names=data.type.names)
    if isinstance(data, Mapping):
        return columns(data.items(), types)
    if _is_records(data):
        return columns(_by_column(data), types)
    if pandas is not None and isinstance(data, pandas.DataFrame):
        _frames.check_index(data)
        return columns(_frames.named_columns(data), types)
    if polars is not None and isinstance(data, polars.DataFrame):
        return columns(((series.name, series) for series in data), types)
    return None


def _imported(stream: Any, types: Types) -> Source:
    """pyarrow imports it first, since it takes layouts that Rust's Arrow does not."""

    def unreadable(error: Exception) -> InvalidInputError:
        return InvalidInputError(f"the input cannot be read: {error}")

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            yield from reader
        except (pa.ArrowException, OSError) as error:
            raise unreadable(error) from error

    try:
        reader = pa.RecordBatchReader.from_stream(stream)
    except pa.ArrowException as error:
        raise unreadable(error) from error
    return _importable(reader.schema, batches(), types)


def _importable(schema: pa.Schema, batches: Iterator[pa.RecordBatch], types: Types) -> Source:
    if not any(_columns.needs_care(f.type) or _is_positions(f, types) for f in schema):
        return Source(schema, batches)

    def mended(rows: pa.RecordBatch) -> pa.RecordBatch:
        fields, arrays = [], []
        for field, array in zip(rows.schema, rows.columns, strict=True):
            if not _is_positions(field, types):
                arrays.append(_columns.importable(field.name, array, types))
                fields.append(field.with_type(arrays[-1].type))
        return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))

    empty = pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)
    return Source(mended(empty).schema, map(mended, batches))


def _is_positions(field: pa.Field, types: Types) -> bool:
    """Whether it is what pyarrow made of a frame's unnamed integer index."""
    is_index = pa.types.is_integer(field.type) and _UNNAMED_INDEX.fullmatch(field.name)
    return bool(is_index) and types(field.name) is None


def _chained(parts: Iterable[Any], types: Types) -> Source:
    sources = (streamed(part, types) for part in parts)
    first = next(sources, None)
    if first is None:
        raise InvalidInputError("the input is empty, so its columns are unknown")
    later = itertools.chain.from_iterable(part.batches for part in sources)
    return Source(first.schema, itertools.chain(first.batches, later))


def _check_many(values: Any, what: str) -> None:
    if not _columns.is_column(values):
        raise InvalidInputError(f"{what} must be a list of values, not one {type(values).__name__}")


def row_ids(ids: Any) -> pa.Array:
    """`ids`, or the `_ROW_ID` column of a query's result, as one array of 64-bit integers."""
    if _is_result(ids):
        rows = streamed(ids)
        if "_ROW_ID" not in rows.schema.names:
            raise InvalidInputError(
                "the rows have no column `_ROW_ID`; by other columns, give `keys`"
            )
        ids = pa.chunked_array(
            [each["_ROW_ID"] for each in rows.batches] or [[]], rows.schema.field("_ROW_ID").type
        )
    if isinstance(ids, str):
        raise InvalidInputError("row ids must be a list of values; give a condition as `where=`")
    _check_many(ids, "row ids")
    try:
        array = _columns.whole("_ROW_ID", ids, _columns.unknown)
        if not pa.types.is_boolean(array.type) and not pa.types.is_temporal(array.type):
            return array.cast(pa.int64())
    except (pa.ArrowException, RowsmithError) as error:
        raise InvalidInputError(f"row ids must be 64-bit integers: {error}") from error
    given = "a mask of booleans" if pa.types.is_boolean(array.type) else array.type
    raise InvalidInputError(f"row ids must be integers, not {given}")


def _is_result(data: Any) -> bool:
    """Whether it has named columns: a table, a frame, a scan or an engine's relation."""
    return any(
        hasattr(type(data), name)
        for name in ("columns", "to_reader", "read_next_batch", "to_arrow_table")
    )


def options(given: Mapping[str, Any] | None) -> dict[str, str]:
    """Options with their values as Paimon spells them."""
    return {
        str(key): str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in (given or {}).items()
    }


def names(given: str | Iterable[str]) -> list[str]:
    """One name or several, as a list."""
    return [given] if isinstance(given, str) else list(given)


def partition(values: Mapping[str, Any]) -> dict[str, Any]:
    """Values of partition columns."""
    return {column: _scalars.literal(value) for column, value in values.items()}
