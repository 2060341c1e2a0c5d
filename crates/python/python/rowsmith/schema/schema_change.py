"""Changes to a table's schema."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Sequence
from typing import Any

from rowsmith import _convert
from rowsmith.errors import UnsupportedError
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
    """One change. None of them rewrites or endangers stored values."""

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
        added = {"AddColumn": DataField(0, _column(field_name), data_type, comment).to_dict()}
        return _change(added, *(SchemaChange.update_column_position(move)._steps if move else ()))

    @staticmethod
    def rename_column(field_name: str | Sequence[str], new_name: str) -> SchemaChange:
        return _change({"RenameColumn": [_column(field_name), new_name]})

    @staticmethod
    def drop_column(field_name: str | Sequence[str]) -> SchemaChange:
        return _change({"DropColumn": _column(field_name)})

    @staticmethod
    def update_column_type(
        field_name: str | Sequence[str], new_data_type: DataType, keep_nullability: bool = False
    ) -> SchemaChange:
        """Widens a column: the new type must hold every value of the old."""
        widened = {"WidenColumn": [_column(field_name), new_data_type.to_dict()]}
        nullability = {"SetNullable": [_column(field_name), new_data_type.nullable]}
        return _change(widened) if keep_nullability else _change(widened, nullability)

    @staticmethod
    def update_column_nullability(
        field_name: str | Sequence[str], new_nullability: bool
    ) -> SchemaChange:
        return _change({"SetNullable": [_column(field_name), new_nullability]})

    @staticmethod
    def update_column_comment(field_name: str | Sequence[str], comment: str | None) -> SchemaChange:
        return _change({"CommentColumn": [_column(field_name), comment]})

    @staticmethod
    def update_column_position(move: Move) -> SchemaChange:
        side = move.type.name.capitalize()
        position = side if move.reference_field_name is None else {side: move.reference_field_name}
        return _change({"MoveColumn": [move.field_name, position]})


def _change(*steps: Any) -> SchemaChange:
    change = SchemaChange()
    change._steps = list(steps)
    return change


def _column(path: str | Sequence[str]) -> str:
    name, *inside = _convert.names(path)
    if inside:
        raise UnsupportedError(f"a field inside column `{name}` cannot be changed")
    return name
