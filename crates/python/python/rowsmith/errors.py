"""One exception per kind of error. Each is also the built-in type that PyPaimon raises there."""

from __future__ import annotations

from typing import Any


class RowsmithError(Exception):
    """The base of all of Rowsmith's exceptions. They pickle with their attributes."""

    column: str | None = None
    """The input column whose value was refused, if the error is about one."""
    row: int | None = None
    """That value's row, counted from 0 over the whole input."""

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


class OutcomeUnknownError(RowsmithError, RuntimeError):
    """The commit may or may not have been published. Keep its files and check the history."""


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


def _restore(of: type[RowsmithError], args: tuple[Any, ...]) -> RowsmithError:
    """Makes an exception without its `__init__`, whose parameters need not be its `args`."""
    error = of.__new__(of)
    error.args = args
    return error


def _from_native(message: str, fields: dict[str, Any]) -> RowsmithError:
    error = _BY_KIND.get(fields["kind"], RowsmithError)(message)
    if cell := fields["cell"]:
        error.column, error.row = cell["column"], cell["row"]
    if isinstance(error, ConflictError) and fields["conflict"]:
        ((kind, details),) = fields["conflict"].items()
        error.conflict = {"kind": kind, **details}
    return error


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
