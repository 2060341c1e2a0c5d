"""What every function does on the driver: plan, have the workers stage, and commit."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from rowsmith import _native
from rowsmith._handle import Handle
from rowsmith._results import Result
from rowsmith.catalog.catalog_factory import CatalogFactory
from rowsmith.errors import ConflictError, InvalidInputError, RowsmithError
from rowsmith.ray._workers import Workers
from rowsmith.table.file_store_table import FileStoreTable
from rowsmith.write.commit_message import _wrap

SHARES_PER_WORKER = 4

Staged: TypeAlias = Any
"""What some tasks staged: their `messages` and counts, as the native module gives them."""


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


def open_table(name: str, catalog_options: Mapping[str, Any]) -> FileStoreTable:
    if "/" in name:
        return FileStoreTable.from_path(name, catalog_options)
    table = CatalogFactory.create(catalog_options)._data_table(name)
    # A catalog keeps only its own options. The others, such as `branch`, are for the table.
    others = {k: v for k, v in catalog_options.items() if k not in table._handle.options}
    return table.copy(others) if others else table


class Cluster:
    """What the loops in Rust call to have tasks run. Tasks and messages are JSON."""

    def __init__(self, driver: Driver, compute: Callable[[Target, str], Staged] | None) -> None:
        self.slots = driver.workers.slots
        self.kept: list[str] = []
        self._driver = driver
        self._compute = compute

    def restage(self, tasks: list[str]) -> Iterator[tuple[int, Staged]]:
        return self._each(_restage_share, tasks)

    def compute(self, shares: list[str]) -> Iterator[tuple[int, Staged]]:
        return self._each(self._compute, shares)

    def keep(self, messages: list[str]) -> None:
        self.kept += messages

    def _each(self, function: Any, tasks: list[str]) -> Iterator[tuple[int, Staged]]:
        arguments = ((self._driver.target, task) for task in tasks)
        return (
            (done.number, done.value) for done in self._driver.workers.each(function, arguments)
        )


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
        finished = {}
        try:
            for done in self.workers.each(task, ((self.target, *args) for args in arguments)):
                finished[done.number] = done.value
        except RowsmithError as error:
            texts = [text for _, each in sorted(finished.items()) for text in each["messages"]]
            if isinstance(error, ConflictError):
                self._discard(texts)
            else:
                self._attach(texts, error)
            raise
        return _native.Spread.together([each for _, each in sorted(finished.items())])

    def commit(self, staged: Staged, overwrite: Any = None) -> Result:
        """After a conflict the files are removed. Any other error carries the messages."""
        return self.drive(lambda cluster: self.spread.commit(cluster, staged, self.user, overwrite))

    def run(self, stage: Callable[[], Staged]) -> Result:
        """Commits what `stage` stages, and starts over after a conflict, as a local change does."""
        return self.drive(lambda cluster: self.spread.run(cluster, stage, self.user))

    def drive(
        self,
        loop: Callable[[Cluster], Any],
        compute: Callable[[Target, str], Staged] | None = None,
    ) -> Result:
        """Runs one of the loops in Rust. An error carries the messages that it left staged."""
        cluster = Cluster(self, compute)
        try:
            return Result._from_native(loop(cluster))
        except RowsmithError as error:
            self._attach(cluster.kept, error)
            raise

    def _attach(self, messages: Sequence[str], error: RowsmithError) -> None:
        error.messages = [*_wrap(self.table, {"messages": messages}), *error.messages]

    def _discard(self, messages: Sequence[str]) -> None:
        # Files that stay are orphans, which cleaning removes.
        with contextlib.suppress(RowsmithError):
            self.native.abort(messages)


def _restage_share(target: Target, task: str) -> Any:
    return _native.Spread(target.open()).restage_share(task)
