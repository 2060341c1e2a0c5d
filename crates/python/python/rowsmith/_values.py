"""New values for columns, in the form that the native module takes."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import pyarrow as pa

from rowsmith import _columns, _native, _scalars
from rowsmith._columns import Types
from rowsmith.errors import InvalidInputError

ColumnType: TypeAlias = str | pa.DataType
TypedColumns: TypeAlias = Mapping[str, pa.DataType | None]
"""Columns to compute, each with its type unless that is to follow from the values."""
EVERY_ROW = {"Literal": {"Bool": True}}


@dataclasses.dataclass(frozen=True)
class Sql:
    text: str


def sql(expression: str) -> Sql:
    """Marks a value as a SQL expression, such as `price * 1.1`. A plain string is just text."""
    return Sql(expression)


def condition(where: str | None) -> Any:
    return None if where is None else _native.parse_expression(where)


def expression(value: Any, column: str, types: Types) -> Any:
    """The new value of `column`: a constant, or what `sql` marks."""
    if isinstance(value, Sql):
        return _native.parse_expression(value.text)
    try:
        if _is_nested(value) or callable(value):
            raise InvalidInputError(f"a {type(value).__name__} cannot be a constant here")
        return {"Literal": _scalars.stored_literal(value, types(column))}
    except InvalidInputError as error:
        raise InvalidInputError(f"column `{column}`: {error}") from None


@dataclasses.dataclass
class Values:
    expressions: list[tuple[str, Any]] = dataclasses.field(default_factory=list)
    arrays: list[tuple[str, pa.Array]] = dataclasses.field(default_factory=list)
    callbacks: list[tuple[list[str], list[str], Any]] = dataclasses.field(default_factory=list)
    batch_rows: int | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any], inputs: Sequence[str], types: Types) -> Values:
        """Each value is a constant, `sql(...)`, an Arrow array or a function of `inputs`."""
        values = cls()
        for column, value in given.items():
            if callable(value):
                values.compute({column: types(column)}, inputs, value)
            elif isinstance(value, pa.Array | pa.ChunkedArray):
                values.arrays.append((column, _columns.whole(column, value, types)))
            elif _is_nested(value):
                values.compute({column: types(column)}, [], _repeating(value, column, types))
            else:
                values.expressions.append((column, expression(value, column, types)))
        if inputs and not any(map(callable, given.values())):
            raise InvalidInputError("`read_columns` is for a function, and no value is one")
        return values

    @classmethod
    def using(
        cls,
        columns: TypedColumns,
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
        self, columns: TypedColumns, inputs: Iterable[str], function: Callable[[pa.Table], Any]
    ) -> None:
        call = functools.partial(_call, function, columns)
        self.callbacks.append((list(columns), list(inputs), call))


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
    return {
        "types": list(_declared(columns, of).items()),
        "filter": condition(where),
        "job": job,
        "rows_per_commit": rows_per_commit,
    }


def backfill_types(
    columns: list[str], of: ColumnType | Mapping[str, ColumnType] | None, types: Types
) -> TypedColumns:
    """Each of `columns` with the type that `of` declares, or else with the table's."""
    fields = [
        {"id": 0, "name": name, "type": each} for name, each in _declared(columns, of).items()
    ]
    declared = {field.name: field.type for field in pa.schema(_native.arrow_schema(fields))}
    return {name: declared[name] if name in declared else types(name) for name in columns}


def _declared(
    columns: list[str], of: ColumnType | Mapping[str, ColumnType] | None
) -> dict[str, Any]:
    if not isinstance(of, Mapping):
        of = {} if of is None else dict.fromkeys(columns, of)
    return {name: _paimon_type(each) for name, each in of.items()}


def _paimon_type(given: ColumnType) -> Any:
    if isinstance(given, str):
        return given
    return _native.columns_for(pa.schema([("column", given)]))[0]["type"]


def _call(function: Callable[[pa.Table], Any], columns: TypedColumns, rows: Any) -> list[pa.Array]:
    given = pa.Table.from_batches([pa.record_batch(rows)])
    try:
        result = function(given)
    except KeyError as error:
        _note(error, f"The function got {given.column_names}; `read_columns` names more.")
        raise
    has_columns = isinstance(result, Mapping | pa.Table | pa.RecordBatch)
    if len(columns) == 1 and not has_columns and not hasattr(result, "columns"):
        result = dict.fromkeys(columns, result)
    try:
        results = {column: result[column] for column in columns}
    except (KeyError, IndexError, TypeError) as error:
        raise InvalidInputError(f"the function must return the columns {list(columns)}") from error
    return [_array(column, values, columns.get) for column, values in results.items()]


def _array(column: str, values: Any, types: Types) -> pa.Array:
    if not _columns.is_column(values):
        raise InvalidInputError(f"expected one value for each row, not a {type(values).__name__}")
    return _columns.whole(column, values, types)


def _is_nested(value: Any) -> bool:
    return isinstance(value, Mapping) or _columns.is_column(value)


def _repeating(value: Any, column: str, types: Types) -> Callable[[pa.Table], pa.Array]:
    one = _columns.whole(column, [value], types)
    return lambda rows: one.take(pa.repeat(0, rows.num_rows))
