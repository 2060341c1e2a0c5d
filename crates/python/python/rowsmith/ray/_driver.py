"""What every function does on the driver: plan, have the workers stage, and commit."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from rowsmith import _native
from rowsmith._handle import Handle
from rowsmith._results import Result
from rowsmith.catalog.catalog_factory import CatalogFactory
from rowsmith.errors import ConflictError, InvalidInputError, RowsmithError
from rowsmith.ray._workers import Workers
from rowsmith.table.file_store_table import FileStoreTable
from rowsmith.write.commit_message import _wrap

ATTEMPTS = 5
SHARES_PER_WORKER = 4

_Value = TypeVar("_Value")


@dataclasses.dataclass(frozen=True)
class Target:
    """All that tasks have in common: a worker opens the table by itself."""

    name: str
    options: dict[str, str] = dataclasses.field(repr=False)

    @classmethod
    def of(cls, table: FileStoreTable) -> Target:
        return cls(table._handle.native.name(), table._handle.options)

    def open(self) -> _native.Table:
        return Handle.open(self.name, self.options).native

    def share(self, plan: str) -> _native.Table:
        return _native.Spread(self.open()).share(_native.Plan(plan))


@dataclasses.dataclass
class Staged:
    """What some tasks staged, together."""

    messages: list[str] = dataclasses.field(default_factory=list)
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    bytes_written: int = 0
    executor: Any = None

    def add(self, more: Mapping[str, Any]) -> None:
        for name in ("messages", "inserted", "updated", "deleted", "bytes_written"):
            setattr(self, name, getattr(self, name) + more[name])
        self.executor = more["executor"] or self.executor

    def result(self, outcome: Mapping[str, Any]) -> Result:
        counts = {name: getattr(self, name) for name in ("inserted", "updated", "deleted")}
        written = self.bytes_written + outcome["bytes_written"]
        own = {"rows": sum(counts.values()), "bytes_written": written, "executor": self.executor}
        return Result._from_native({**outcome, **counts, **own})


def open_table(name: str, catalog_options: Mapping[str, Any]) -> FileStoreTable:
    if "/" in name:
        return FileStoreTable.from_path(name, catalog_options)
    table = CatalogFactory.create(catalog_options).get_table(name)
    # A catalog keeps only its own options. The others, such as `branch`, are for the table.
    others = {k: v for k, v in catalog_options.items() if k not in table._handle.options}
    return table.copy(others) if others else table


def retrying(attempt: Callable[[], _Value]) -> _Value:
    """Starts a change that finds its own rows over after a conflict, as its local form does."""
    for _ in range(ATTEMPTS - 1):
        with contextlib.suppress(ConflictError):
            return attempt()
    return attempt()


class Driver:
    def __init__(
        self, table: FileStoreTable, workers: Workers, num_partitions: int | None = None
    ) -> None:
        if num_partitions is not None and num_partitions < 1:
            raise InvalidInputError("`num_partitions` must be at least 1")
        self.table, self.workers, self.target = table, workers, Target.of(table)
        self.native = table._handle.native
        self.spread = _native.Spread(self.native)
        self.user = table.new_batch_write_builder().commit_user
        self.most_shares = num_partitions or SHARES_PER_WORKER * workers.slots

    def stage(self, task: Callable[..., Any], arguments: Iterable[Sequence[Any]]) -> Staged:
        """Runs `task` with the target and each of `arguments`, and keeps their order."""
        finished, staged = {}, Staged()
        try:
            for done in self.workers.each(task, ((self.target, *args) for args in arguments)):
                finished[done.number] = done.value
        except RowsmithError as error:
            texts = [text for _, each in sorted(finished.items()) for text in each["messages"]]
            raise self.carrying(error, texts)  # noqa: B904
        for _, each in sorted(finished.items()):
            staged.add(each)
        return staged

    def carrying(self, error: RowsmithError, messages: Sequence[str]) -> RowsmithError:
        error.messages = [*_wrap(self.table, {"messages": messages}), *error.messages]
        return error

    def commit(self, staged: Staged, overwrite: Any = None) -> Result:
        """After a conflict the files are removed. Any other error carries the messages."""
        try:
            if staged.updated:
                self._restage(staged)
            how = {"user": self.user, "identifier": None, "properties": {}, "overwrite": overwrite}
            if not staged.messages and overwrite is None:
                native = self.native.with_option("snapshot.ignore-empty-commit", "true")
                return staged.result(native.commit([], how))
            return staged.result(self.native.commit(staged.messages, how))
        except ConflictError:
            self._discard(staged.messages)
            raise
        except RowsmithError as error:
            raise self.carrying(error, staged.messages)  # noqa: B904

    def _restage(self, staged: Staged) -> None:
        """Has the workers redo the groups that other commits have made stale."""
        for _ in range(ATTEMPTS):
            kept, tasks = self.spread.plan_restaging(staged.messages, self.most_shares)
            if not tasks:
                staged.messages = kept
                return
            try:
                anew = self.stage(_restage_share, [(task,) for task, _ in tasks])
            except RowsmithError as error:
                # The first messages are still whole, and a commit would stage them anew itself.
                self._discard([message._json for message in error.messages])
                error.messages = []
                raise
            staged.messages = kept + anew.messages
            staged.bytes_written += anew.bytes_written
            self._discard([message for _, obsolete in tasks for message in obsolete])

    def _discard(self, messages: Sequence[str]) -> None:
        # Files that stay are orphans, which cleaning removes.
        with contextlib.suppress(RowsmithError):
            self.native.abort(messages)


def _restage_share(target: Target, task: str) -> Any:
    return _native.Spread(target.open()).restage_share(task)
