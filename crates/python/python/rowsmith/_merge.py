"""The clauses of a MERGE."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from rowsmith import _convert, _values
from rowsmith._handle import Handle
from rowsmith._scan import Scan
from rowsmith.errors import InvalidInputError

Spec: TypeAlias = str | Mapping[str, Any]
On: TypeAlias = str | Sequence[str] | Mapping[str, str]
_Self = TypeVar("_Self", bound="_OnTargetRow")


@dataclasses.dataclass(frozen=True)
class _Value:
    expression: Any


def source_col(name: str) -> _Value:
    """The source's column. The string `"s.name"` means the same."""
    return _Value({"Source": name})


def target_col(name: str) -> _Value:
    """The table's column. The string `"t.name"` means the same."""
    return _Value({"Target": name})


def lit(value: Any) -> _Value:
    """A constant, also a string that starts with `s.` or `t.`."""
    return _Value(_values.expression(value))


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

    def _clause(self) -> dict[str, Any]:
        action = "Delete" if self._values is None else _action("Update", self._values)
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

    def _clause(self) -> dict[str, Any]:
        action = _action("Insert", self.insert)
        return {"condition": _values.condition(self.condition), "action": action}


def _action(verb: str, spec: Spec) -> Any:
    if spec == "*":
        return f"{verb}All"
    if not isinstance(spec, Mapping):
        raise InvalidInputError(f'expected "*" or a dictionary of columns, not {spec!r}')
    return {verb: [(column, _expression(value)) for column, value in spec.items()]}


def _expression(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("s.", "t.")):
        value = (source_col if value[0] == "s" else target_col)(value[2:])
    return value.expression if isinstance(value, _Value) else _values.expression(value)


def _clauses(given: object, kind: type[_OnTargetRow | WhenNotMatched]) -> list[dict[str, Any]]:
    if not isinstance(given, Sequence) or not all(isinstance(each, kind) for each in given):
        raise InvalidInputError(f"expected a list of `{kind.__name__}` clauses, not {given!r}")
    return [each._clause() for each in given]


def describe(
    on: On,
    matched: Sequence[WhenMatched],
    not_matched: Sequence[WhenNotMatched],
    not_matched_by_source: Sequence[WhenNotMatchedBySource] = (),
) -> dict[str, Any]:
    pairs = on if isinstance(on, Mapping) else {name: name for name in _convert.names(on)}
    return {
        "keys": [{"target": t, "source": s, "nulls_match": False} for t, s in pairs.items()],
        "matched": _clauses(matched, WhenMatched),
        "not_matched": _clauses(not_matched, WhenNotMatched),
        "not_matched_by_source": _clauses(not_matched_by_source, WhenNotMatchedBySource),
        "adds_columns": False,
    }


def rows_of(source: Any, target: Handle, merge: Mapping[str, Any]) -> Any:
    """The rows of `source`, which may be a table; None if that is `target`, on `_ROW_ID`."""
    handle = getattr(source, "_handle", None)
    if not isinstance(handle, Handle):
        return _convert.source(source)
    keys = [(key["target"], key["source"]) for key in merge["keys"]]
    if keys == [("_ROW_ID", "_ROW_ID")] and _state(handle) == _state(target):
        return None
    columns = [field["name"] for field in handle.native.schema()["fields"]]
    columns += {source for _, source in keys} & {"_ROW_ID"}
    return _convert.source(Scan(lambda: handle.native.read({"columns": columns}, None)).to_reader())


def _state(handle: Handle) -> tuple[Any, ...]:
    return handle.native.location(), handle.native.branch(), handle.plan, handle.version
