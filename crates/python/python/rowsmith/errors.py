"""One exception per kind of error. Each is also the built-in type that PyPaimon raises there."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


class RowsmithError(Exception):
    """The base of all of Rowsmith's exceptions. They pickle with their attributes."""

    column: str | None = None
    """The input column whose value was refused, if the error is about one."""
    row: int | None = None
    """That value's row, counted from 0 over the whole input."""
    messages: Sequence[Any] = ()
    """From `rowsmith.ray`: the commit messages of the tasks that finished."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self.args), self.__dict__


class InvalidInputError(RowsmithError, ValueError):
    """The request or its data is wrong."""


class NotFoundError(RowsmithError, ValueError):
    """The table, snapshot or tag does not exist."""


class AlreadyExistsError(RowsmithError, ValueError):
    """The table or database exists already."""


class UnsupportedError(RowsmithError, NotImplementedError, ValueError):
    """The table needs a Paimon feature that Rowsmith does not have."""


class ConflictError(RowsmithError, RuntimeError):
    """Another commit collided with this one, which changed nothing."""

    conflict: dict[str, Any] | None = None
    """What collided: the key `kind`, such as `Logical` or `Layout`, and that kind's details."""
    _native: dict[str, Any] | None = None


class LayoutConflictError(ConflictError):
    """The rows or files are gone, or regrouped in a way that the change cannot follow."""

    file: str | None
    """The staged file, or the one that a compaction would remove. A deletion has none."""
    partition: str
    """The partition's path; empty without partitions."""
    bucket: int
    planned: range | None
    """The row ids when the change was staged."""
    current: range | None
    """Those that the file to remove, or the group of the first planned row, has now."""


class LogicalConflictError(ConflictError):
    """Another commit changed what this one wrote or read."""

    snapshot: int
    user: str
    columns: list[str]
    row_ids: list[int]
    """Some of the rows."""


class DivergedError(ConflictError):
    """A revert or a publication would change cells that the table has changed otherwise."""

    count: int
    """How many rows collide."""
    columns: list[str]
    rows: list[str]
    """Some of them, such as `id = 7`."""
    row_ids: list[int]
    """Their ids, if the table has any."""


class SchemaChangedError(ConflictError):
    """`column` was dropped, or no longer takes the staged values."""


class BaselineExpiredError(ConflictError):
    """The history since the change was staged cannot be checked."""

    snapshot: int


class OutcomeUnknownError(RowsmithError, RuntimeError):
    """The commit may or may not have been published. Keep its files and check the history."""

    snapshot: int | None = None
    """The id that its snapshot would have."""
    uuid: str | None = None
    """The `uuid` that its snapshot would have."""


class PermissionDeniedError(RowsmithError, PermissionError):
    """The storage or the authorizer refused."""


class TransportError(RowsmithError, OSError):
    """The storage failed."""


class CorruptTableError(RowsmithError, RuntimeError):
    """A file of the table is damaged or missing."""


class CancelledError(RowsmithError, RuntimeError):
    """The work was stopped, and committed nothing."""


class ForkSafetyError(RowsmithError, RuntimeError):
    """A writer, updater, deleter or stream was used on the other side of a fork."""


class StateError(RowsmithError, RuntimeError):
    """The call is not allowed at this point in the object's life."""


_BY_KIND: dict[str, type[RowsmithError]] = {
    "InvalidInput": InvalidInputError,
    "NotFound": NotFoundError,
    "AlreadyExists": AlreadyExistsError,
    "Unsupported": UnsupportedError,
    "Conflict": ConflictError,
    "OutcomeUnknown": OutcomeUnknownError,
    "PermissionDenied": PermissionDeniedError,
    "Transport": TransportError,
    "Corrupt": CorruptTableError,
    "Cancelled": CancelledError,
    "ForkSafety": ForkSafetyError,
}

_BY_CONFLICT: dict[str, type[RowsmithError]] = {
    "Layout": LayoutConflictError,
    "Logical": LogicalConflictError,
    "Diverged": DivergedError,
    "SchemaChanged": SchemaChangedError,
    "BaselineExpired": BaselineExpiredError,
}


def _restore(of: type[RowsmithError], args: tuple[Any, ...]) -> RowsmithError:
    """Makes an exception without its `__init__`, whose parameters need not be its `args`."""
    error = of.__new__(of)
    error.args = args
    return error


def _row_range(native: dict[str, int]) -> range:
    return range(native["first"], native["first"] + native["count"])


def _from_native(message: str, fields: dict[str, Any]) -> RowsmithError:
    ((kind, details),) = (fields["conflict"] or {"": {}}).items()
    of = _BY_CONFLICT.get(kind) or _BY_KIND.get(fields["kind"], RowsmithError)
    if of is PermissionDeniedError:
        # That module imports this one.
        from rowsmith.catalog.catalog_exception import TableNoPermissionException

        of = TableNoPermissionException
    error = _restore(of, (message,))
    if cell := fields["cell"]:
        error.column, error.row = cell["column"], cell["row"]
    if isinstance(error, ConflictError) and kind:
        error.conflict = {"kind": kind, **details}
        error._native = fields
    for name, value in details.items():
        setattr(error, name, _row_range(value) if isinstance(value, dict) else value)
    return error


def _as_conflict(error: BaseException) -> dict[str, Any] | None:
    """What Rust made `error` from, if it is a conflict."""
    return error._native if isinstance(error, ConflictError) else None


def _most_telling(error: BaseException) -> BaseException:
    """A fork error among the causes of `error`, since it explains all the rest; else `error`."""
    pending: list[BaseException | None] = [error]
    seen: set[int] = set()
    while pending:
        cause = pending.pop()
        if isinstance(cause, ForkSafetyError):
            return cause
        if cause is not None and id(cause) not in seen:
            seen.add(id(cause))
            pending += [cause.__cause__, cause.__context__]
    return error
