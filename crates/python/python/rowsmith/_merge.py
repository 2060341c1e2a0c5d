"""The clauses of a MERGE."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import pyarrow as pa

from rowsmith import _convert, _mentions, _native, _values
from rowsmith._columns import Types
from rowsmith._handle import Handle
from rowsmith._scan import Scan
from rowsmith.errors import InvalidInputError

Spec: TypeAlias = str | Mapping[str, Any]
On: TypeAlias = str | Sequence[str] | Mapping[str, str]
_Self = TypeVar("_Self", bound="_OnTargetRow")


@dataclasses.dataclass(frozen=True)
class _Column:
    expression: Any


@dataclasses.dataclass(frozen=True)
class _Constant:
    value: Any


def source_col(name: str) -> _Column:
    """The source's column. The string `"s.name"` means the same."""
    return _Column({"Source": name})


def target_col(name: str) -> _Column:
    """The table's column. The string `"t.name"` means the same."""
    return _Column({"Target": name})


def lit(value: Any) -> _Constant:
    """A constant, also a string that starts with `s.` or `t.` or that reads as SQL."""
    return _Constant(value)


class _OnTargetRow:
    def __init__(
        self, action: str, *, update: Spec | None = None, condition: str | None = None
    ) -> None:
        if action not in ("update", "delete") or (action == "update") != (update is not None):
            raise InvalidInputError("a clause is an `update` with values or a `delete` without")
        self.action, self.condition, self._values = action, condition, update

    @classmethod
    def update(cls: type[_Self], update: Spec = "*", condition: str | None = None) -> _Self:
        """Sets these columns, or with `"*"` all that the source has."""
        return cls("update", update=update, condition=condition)

    @classmethod
    def delete(cls: type[_Self], condition: str | None = None) -> _Self:
        return cls("delete", condition=condition)

    def _clause(self, types: Types) -> dict[str, Any]:
        action = "Delete" if self._values is None else _action("Update", self._values, types)
        return {"condition": _values.condition(self.condition), "action": action}


class WhenMatched(_OnTargetRow):
    """For a row that a source row matches. A condition is SQL over `s.x` and `t.x`."""


class WhenNotMatchedBySource(_OnTargetRow):
    """For a row that no source row matches."""


@dataclasses.dataclass(frozen=True)
class WhenNotMatched:
    """Inserts a source row that matches none. It also gets the keys, and is null elsewhere."""

    insert: Spec
    condition: str | None = None

    @property
    def _values(self) -> Spec:
        return self.insert

    def _clause(self, types: Types) -> dict[str, Any]:
        action = _action("Insert", self.insert, types)
        return {"condition": _values.condition(self.condition), "action": action}


@dataclasses.dataclass(frozen=True)
class Clauses:
    matched: Sequence[WhenMatched] = ()
    not_matched: Sequence[WhenNotMatched] = ()
    not_matched_by_source: Sequence[WhenNotMatchedBySource] = ()

    def __post_init__(self) -> None:
        _check_kind(self.matched, WhenMatched)
        _check_kind(self.not_matched, WhenNotMatched)
        _check_kind(self.not_matched_by_source, WhenNotMatchedBySource)

    def texts(self) -> dict[str, list[str]]:
        """For each column, the plain strings among its values."""
        texts: dict[str, list[str]] = {}
        clauses: list[_OnTargetRow | WhenNotMatched]
        clauses = [*self.matched, *self.not_matched, *self.not_matched_by_source]
        for spec in (clause._values for clause in clauses):
            for column, value in spec.items() if isinstance(spec, Mapping) else ():
                if isinstance(value, str):
                    texts.setdefault(column, []).append(value)
        return texts


def _check_kind(given: object, kind: type) -> None:
    if not isinstance(given, Sequence) or not all(isinstance(each, kind) for each in given):
        raise InvalidInputError(f"expected a list of `{kind.__name__}` clauses, not {given!r}")


def _action(verb: str, spec: Spec, types: Types) -> Any:
    if spec == "*":
        return f"{verb}All"
    if not isinstance(spec, Mapping):
        raise InvalidInputError(f'expected "*" or a dictionary of columns, not {spec!r}')
    return {verb: [(column, expression(value, column, types)) for column, value in spec.items()]}


def expression(value: Any, column: str, types: Types) -> Any:
    """What a clause sets `column` to."""
    if isinstance(value, str) and value.startswith(("s.", "t.")):
        value = (source_col if value[0] == "s" else target_col)(value[2:])
    if isinstance(value, _Column):
        return value.expression
    return _values.expression(value.value if isinstance(value, _Constant) else value, column, types)


def keys(on: On) -> list[dict[str, Any]]:
    pairs = on if isinstance(on, Mapping) else {name: name for name in _convert.names(on)}
    return [{"target": t, "source": s, "nulls_match": False} for t, s in pairs.items()]


def describe(on: On, clauses: Clauses, types: Types) -> dict[str, Any]:
    return {
        "keys": keys(on),
        "matched": [each._clause(types) for each in clauses.matched],
        "not_matched": [each._clause(types) for each in clauses.not_matched],
        "not_matched_by_source": [each._clause(types) for each in clauses.not_matched_by_source],
        "adds_columns": False,
    }


def rows_of(
    source: Any, target: Handle, merge: Mapping[str, Any], clauses: Clauses, types: Types
) -> _native.Files | _convert.Source | None:
    """The rows of `source`, which may be a table; None if that is `target`, on `_ROW_ID`."""
    rows = _rows_of(source, target, merge, types)
    if texts := clauses.texts():
        columns = column_names(target)
        if isinstance(rows, _native.Files):
            _mentions.refuse_sql(texts, _mentions.claimed_by(texts), columns)
        else:
            _mentions.refuse_sql(texts, columns if rows is None else rows.schema.names, columns)
    return rows


def column_names(table: Handle) -> list[str]:
    return [field["name"] for field in table.native.schema()["fields"]]


def _rows_of(
    source: Any, target: Handle, merge: Mapping[str, Any], types: Types
) -> _native.Files | _convert.Source | None:
    handle = getattr(source, "_handle", None)
    if not isinstance(handle, Handle):
        return _convert.source(source, source_types(merge, types))
    keys = [(key["target"], key["source"]) for key in merge["keys"]]
    if keys == [("_ROW_ID", "_ROW_ID")] and _state(handle) == _state(target):
        return None
    columns = [*column_names(handle), *{source for _, source in keys} & {"_ROW_ID"}]
    return _convert.source(Scan(lambda: handle.native.read({"columns": columns}, None)).to_reader())


def source_types(merge: Mapping[str, Any], types: Types) -> Types:
    """For each column of the source, the one type that its values end up in, if there is one."""

    def of_destination(name: str) -> pa.DataType | None:
        columns = _mentions.destinations(merge, name)
        found = {types(column) for column in columns if column is not None} - {None}
        return found.pop() if len(found) == 1 and None not in columns else None

    return of_destination


def _state(handle: Handle) -> tuple[Any, ...]:
    return handle.native.location(), handle.native.branch(), handle.plan, handle.version
