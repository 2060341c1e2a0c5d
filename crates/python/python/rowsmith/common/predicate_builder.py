"""Makes conditions on rows."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from rowsmith import _scalars
from rowsmith.common.predicate import Predicate
from rowsmith.errors import InvalidInputError
from rowsmith.schema.data_types import DataField, PyarrowFieldParser

_TIMES = datetime.datetime | datetime.time | _scalars.Moment


class PredicateBuilder:
    """Makes conditions with SQL's meaning: a null passes only `is_null`."""

    def __init__(self, row_field: Sequence[DataField]) -> None:
        self.field_names = [field.name for field in row_field]
        self._schema = PyarrowFieldParser.from_paimon_schema(row_field)

    def equal(self, field: str, literal: Any) -> Predicate:
        return self._compare(field, "Equal", literal)

    def not_equal(self, field: str, literal: Any) -> Predicate:
        return self._compare(field, "NotEqual", literal)

    def less_than(self, field: str, literal: Any) -> Predicate:
        return self._compare(field, "Less", literal)

    def less_or_equal(self, field: str, literal: Any) -> Predicate:
        return self._compare(field, "AtMost", literal)

    def greater_than(self, field: str, literal: Any) -> Predicate:
        return self._compare(field, "Greater", literal)

    def greater_or_equal(self, field: str, literal: Any) -> Predicate:
        return self._compare(field, "AtLeast", literal)

    def is_null(self, field: str) -> Predicate:
        return Predicate({"IsNull": self._column(field)})

    def is_not_null(self, field: str) -> Predicate:
        return _negated(self.is_null(field))

    def startswith(self, field: str, pattern_literal: Any) -> Predicate:
        return self.like(field, f"{_verbatim(pattern_literal)}%")

    def endswith(self, field: str, pattern_literal: Any) -> Predicate:
        return self.like(field, f"%{_verbatim(pattern_literal)}")

    def contains(self, field: str, pattern_literal: Any) -> Predicate:
        return self.like(field, f"%{_verbatim(pattern_literal)}%")

    def like(self, field: str, pattern_literal: Any) -> Predicate:
        return Predicate({"Like": [self._column(field), pattern_literal]})

    def is_in(self, field: str, literals: Iterable[Any]) -> Predicate:
        if isinstance(literals, str | bytes):
            raise InvalidInputError(f"expected a list of values, not one {type(literals).__name__}")
        return Predicate({"In": [self._column(field), self._literals(field, literals)]})

    def is_not_in(self, field: str, literals: Iterable[Any]) -> Predicate:
        return _negated(self.is_in(field, literals))

    def between(
        self, field: str, included_lower_bound: Any, included_upper_bound: Any
    ) -> Predicate:
        low = self.greater_or_equal(field, included_lower_bound)
        return _joined("And", [low, self.less_or_equal(field, included_upper_bound)])

    def not_between(
        self, field: str, included_lower_bound: Any, included_upper_bound: Any
    ) -> Predicate:
        return _negated(self.between(field, included_lower_bound, included_upper_bound))

    @staticmethod
    def and_predicates(predicates: Sequence[Predicate]) -> Predicate | None:
        return _joined("And", predicates) if predicates else None

    @staticmethod
    def or_predicates(predicates: Sequence[Predicate]) -> Predicate | None:
        return _joined("Or", predicates) if predicates else None

    def _compare(self, field: str, comparison: str, literal: Any) -> Predicate:
        column = self._column(field)
        (constant,) = self._literals(field, [literal])
        return Predicate({"Compare": [column, comparison, {"Literal": constant}]})

    def _literals(self, field: str, given: Iterable[Any]) -> list[Any]:
        of = self._schema.field(field).type if field in self._schema.names else None
        values = [_scalars.plain(value) for value in given]
        if of in (pa.string(), pa.binary()) and any(isinstance(v, _TIMES) for v in values):
            raise InvalidInputError(
                f"column `{field}` may spell a time in any way; compare it with a string"
            )
        return [_scalars.literal(value, of) for value in values]

    def _column(self, field: str) -> dict[str, str]:
        if field not in self.field_names:
            raise InvalidInputError(
                f"there is no column `{field}`; there are: {', '.join(self.field_names)}"
            )
        return {"Column": field}


def _negated(predicate: Predicate) -> Predicate:
    return Predicate({"Not": predicate._expression})


def _joined(operator: str, predicates: Sequence[Predicate]) -> Predicate:
    # Flat, so that joining predicates two at a time does not reach the limit on nesting.
    parts = [each._expression.get(operator, [each._expression]) for each in predicates]
    return Predicate({operator: [part for some in parts for part in some]})


def _verbatim(text: str) -> str:
    return re.sub(r"([%_\\])", r"\\\1", text)
