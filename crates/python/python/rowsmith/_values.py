"""New values for columns, in the form that the native module takes."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import pyarrow as pa

from rowsmith import _convert, _native
from rowsmith.errors import InvalidInputError

ColumnType: TypeAlias = str | pa.DataType
EVERY_ROW = {"Literal": {"Bool": True}}


@dataclasses.dataclass(frozen=True)
class Sql:
    text: str


def sql(expression: str) -> Sql:
    """Marks a value as a SQL expression, such as `price * 1.1`. A plain string is just text."""
    return Sql(expression)


def condition(where: str | None) -> Any:
    return None if where is None else _native.parse_expression(where)


def expression(value: Any) -> Any:
    """A constant, or what `sql` marks."""
    if isinstance(value, Sql):
        return _native.parse_expression(value.text)
    if _is_nested(value) or callable(value):
        raise InvalidInputError(f"a {type(value).__name__} cannot be a constant here")
    return {"Literal": _convert.literal(value)}


@dataclasses.dataclass
class Values:
    expressions: list[tuple[str, Any]] = dataclasses.field(default_factory=list)
    arrays: list[tuple[str, pa.Array]] = dataclasses.field(default_factory=list)
    callbacks: list[tuple[list[str], list[str], Any]] = dataclasses.field(default_factory=list)
    batch_rows: int | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any], inputs: Sequence[str], schema: pa.Schema) -> Values:
        """Each value is a constant, `sql(...)`, an Arrow array or a function of `inputs`."""
        values = cls()
        for column, value in given.items():
            if callable(value):
                values.compute([column], inputs, value)
            elif isinstance(value, pa.Array | pa.ChunkedArray):
                values.arrays.append((column, _array(value)))
            elif _is_nested(value) and column in schema.names:
                values.compute([column], [], _repeating(value, schema.field(column)))
            else:
                values.expressions.append((column, expression(value)))
        if inputs and not any(map(callable, given.values())):
            raise InvalidInputError("`read_columns` is for a function, and no value is one")
        return values

    @classmethod
    def using(
        cls,
        columns: list[str],
        how: str | Callable[[pa.Table], Any],
        inputs: Sequence[str],
        batch_rows: int | None,
    ) -> Values:
        """All `columns` from one SQL expression, or from one function of `inputs`."""
        values = cls(batch_rows=batch_rows)
        if isinstance(how, str):
            values.expressions = [(name, condition(how)) for name in columns]
        else:
            values.compute(columns, inputs, how)
        return values

    def compute(
        self, columns: list[str], inputs: Iterable[str], function: Callable[[pa.Table], Any]
    ) -> None:
        self.callbacks.append((columns, list(inputs), functools.partial(_call, function, columns)))


@contextlib.contextmanager
def hinting_at_sql(given: Mapping[str, Any]) -> Iterator[None]:
    """A string that its column refuses was most likely meant as an expression."""
    try:
        yield
    except InvalidInputError as error:
        for column, value in given.items():
            if isinstance(value, str) and f'`{column}`: "{value}"' in str(error):
                _note(error, f"A plain string is text. For an expression, give sql({value!r}).")
        raise


def _note(error: Exception, words: str) -> None:
    # Python 3.10 has no notes.
    if hasattr(error, "add_note"):
        error.add_note(words)


def backfill_options(
    columns: list[str],
    of: ColumnType | Mapping[str, ColumnType] | None,
    where: str | None,
    job: str | None,
    rows_per_commit: int | None,
) -> dict[str, Any]:
    types = of if isinstance(of, Mapping) else dict.fromkeys(columns if of else [], of)
    return {
        "types": [(name, _paimon_type(each)) for name, each in types.items()],
        "filter": condition(where),
        "job": job,
        "rows_per_commit": rows_per_commit,
    }


def _paimon_type(given: ColumnType) -> Any:
    if isinstance(given, str):
        return given
    return _native.columns_for(pa.schema([("column", given)]))[0]["type"]


def _call(function: Callable[[pa.Table], Any], columns: list[str], rows: Any) -> list[pa.Array]:
    given = pa.Table.from_batches([pa.record_batch(rows)])
    try:
        result = function(given)
    except KeyError as error:
        _note(error, f"The function got {given.column_names}; `read_columns` names more.")
        raise
    has_columns = isinstance(result, Mapping | pa.Table | pa.RecordBatch)
    if len(columns) == 1 and not has_columns and not hasattr(result, "columns"):
        return [_array(result)]
    try:
        return [_array(result[column]) for column in columns]
    except (KeyError, IndexError, TypeError) as error:
        raise InvalidInputError(f"the function must return the columns {columns}") from error


def _array(values: Any) -> pa.Array:
    if isinstance(values, pa.ChunkedArray):
        return values.combine_chunks()
    if getattr(values, "ndim", None) == 2:
        return _convert.vectors(values)
    if isinstance(values, pa.Array):
        return values
    if not isinstance(values, Iterable) or isinstance(values, str | bytes):
        raise InvalidInputError(f"expected one value for each row, not a {type(values).__name__}")
    return pa.array(values)


def _is_nested(value: Any) -> bool:
    plain = value.as_py() if isinstance(value, pa.Scalar) else value
    return isinstance(plain, Iterable) and not isinstance(plain, str | bytes | bytearray)


def _repeating(value: Any, column: pa.Field) -> Callable[[pa.Table], pa.Array]:
    try:
        one = value if isinstance(value, pa.Scalar) else pa.scalar(value, column.type)
    except (pa.ArrowException, TypeError) as error:
        raise InvalidInputError(f"column `{column.name}`: {error}") from error
    return lambda rows: pa.repeat(one, rows.num_rows)
