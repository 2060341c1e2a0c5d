"""Changes to a table's schema."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Sequence
from typing import Any

from rowsmith import _convert
from rowsmith.errors import InvalidInputError
from rowsmith.schema.data_types import DataField, DataType


class MoveType(enum.Enum):
    FIRST = "FIRST"
    AFTER = "AFTER"
    BEFORE = "BEFORE"
    LAST = "LAST"


@dataclasses.dataclass
class Move:
    """Where a column goes."""

    field_name: str
    reference_field_name: str | None
    type: MoveType

    @staticmethod
    def first(field_name: str) -> Move:
        return Move(field_name, None, MoveType.FIRST)

    @staticmethod
    def after(field_name: str, reference_field_name: str) -> Move:
        return Move(field_name, reference_field_name, MoveType.AFTER)

    @staticmethod
    def before(field_name: str, reference_field_name: str) -> Move:
        return Move(field_name, reference_field_name, MoveType.BEFORE)

    @staticmethod
    def last(field_name: str) -> Move:
        return Move(field_name, None, MoveType.LAST)


class SchemaChange:
    """One change. None of them rewrites stored values.

    A list of names leads to a field inside a column: through a row by a field's name, through an
    array by `"element"`, and through a map by `"value"`.
    """

    _steps: list[Any]

    @staticmethod
    def set_option(key: str, value: str) -> SchemaChange:
        return _change({"SetOption": [key, _convert.options({key: value})[key]]})

    @staticmethod
    def remove_option(key: str) -> SchemaChange:
        return _change({"RemoveOption": key})

    @staticmethod
    def update_comment(comment: str | None) -> SchemaChange:
        return _change({"CommentTable": comment})

    @staticmethod
    def add_column(
        field_name: str | Sequence[str],
        data_type: DataType,
        comment: str | None = None,
        move: Move | None = None,
    ) -> SchemaChange:
        path, name = _split(field_name)
        added = {"AddColumn": DataField(0, name, _checked(data_type), comment).to_dict()}
        moved = SchemaChange.update_column_position(move)._steps if move else []
        return _inside(path, added, *moved)

    @staticmethod
    def rename_column(field_name: str | Sequence[str], new_name: str) -> SchemaChange:
        path, name = _split(field_name)
        return _inside(path, {"RenameColumn": [name, new_name]})

    @staticmethod
    def drop_column(field_name: str | Sequence[str]) -> SchemaChange:
        path, name = _split(field_name)
        return _inside(path, {"DropColumn": name})

    @staticmethod
    def update_column_type(
        field_name: str | Sequence[str], new_data_type: DataType, keep_nullability: bool = False
    ) -> SchemaChange:
        """Old rows are cast whenever they are read, which may cut text or wrap numbers round."""
        path, name = _split(field_name)
        retyped = {"ChangeType": [name, _checked(new_data_type).to_dict()]}
        nullability = {"SetNullable": [name, new_data_type.nullable]}
        return _inside(path, retyped) if keep_nullability else _inside(path, retyped, nullability)

    @staticmethod
    def update_column_nullability(
        field_name: str | Sequence[str], new_nullability: bool
    ) -> SchemaChange:
        path, name = _split(field_name)
        return _inside(path, {"SetNullable": [name, new_nullability]})

    @staticmethod
    def update_column_comment(field_name: str | Sequence[str], comment: str | None) -> SchemaChange:
        path, name = _split(field_name)
        return _inside(path, {"CommentColumn": [name, comment]})

    @staticmethod
    def update_column_default_value(
        field_names: str | Sequence[str], default_value: str | None
    ) -> SchemaChange:
        """Sets what is stored in place of a null, as text such as `"42"`. None removes it."""
        path, name = _split(field_names)
        return _inside(path, {"SetDefault": [name, default_value]})

    @staticmethod
    def update_column_position(move: Move) -> SchemaChange:
        side = move.type.name.capitalize()
        position = side if move.reference_field_name is None else {side: move.reference_field_name}
        return _change({"MoveColumn": [move.field_name, position]})


def _change(*steps: Any) -> SchemaChange:
    change = SchemaChange()
    change._steps = list(steps)
    return change


def _inside(path: list[str], *steps: Any) -> SchemaChange:
    return _change(*({"Inside": [path, step]} if path else step for step in steps))


def _split(field: str | Sequence[str]) -> tuple[list[str], str]:
    """The path to a field, and its own name."""
    names = list(_convert.names(field))
    if not names:
        raise InvalidInputError("a change needs the name of a column")
    return names[:-1], names[-1]


def _checked(data_type: DataType) -> DataType:
    if not isinstance(data_type, DataType):
        raise TypeError(f'expected a `DataType`, such as `AtomicType("INT")`, not {data_type!r}')
    return data_type
