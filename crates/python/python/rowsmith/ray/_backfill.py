"""Computing columns for all rows, in commits that a later run does not repeat."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pyarrow as pa

from rowsmith import _convert, _values
from rowsmith._results import Result
from rowsmith._values import ColumnType
from rowsmith.errors import ConflictError, RowsmithError
from rowsmith.ray._driver import ATTEMPTS, Driver, Staged, Target, open_table
from rowsmith.ray._workers import Workers

_instances: dict[uuid.UUID, Any] = {}


@dataclasses.dataclass(frozen=True)
class _SetUpOnce:
    """Calls the one instance of a class that its worker has."""

    of: Callable[[], Any]
    key: uuid.UUID = dataclasses.field(default_factory=uuid.uuid4)

    def __call__(self, rows: pa.Table) -> Any:
        if self.key not in _instances:
            _instances[self.key] = self.of()
        return _instances[self.key](rows)


def backfill(
    target: str,
    columns: str | Iterable[str],
    using: str | Callable[[pa.Table], Any] | type,
    catalog_options: Mapping[str, Any],
    *,
    read_columns: str | Iterable[str] = (),
    type: ColumnType | Mapping[str, ColumnType] | None = None,
    where: str | None = None,
    job: str | None = None,
    rows_per_commit: int = 1_000_000,
    batch_rows: int | None = None,
    fn_constructor_kwargs: Mapping[str, Any] | None = None,
    concurrency: int | None = None,
    ray_remote_args: Mapping[str, Any] | None = None,
) -> Result:
    """As `Table.backfill`. Commits made before a failure stay.

    `using` may also be a class whose instances are such functions. Each worker makes one, with
    `fn_constructor_kwargs`, and has the resources that `ray_remote_args` ask for.
    """
    if inspect.isclass(using):
        using = _SetUpOnce(functools.partial(using, **(fn_constructor_kwargs or {})))
    names, inputs = _convert.names(columns), _convert.names(read_columns)
    is_class = isinstance(using, _SetUpOnce)
    options = _values.backfill_options(names, type, where, job, rows_per_commit)
    table = open_table(target, catalog_options)
    types = _values.backfill_types(names, type, table._handle.types())
    with contextlib.closing(Workers(ray_remote_args, concurrency, is_class)) as workers:
        # To learn a new column's type, the driver tries the function on one row.
        remote = using if isinstance(using, str) else functools.partial(_on_worker, workers, using)
        values, sampled = (
            _values.Values.using(types, f, inputs, batch_rows) for f in (using, remote)
        )
        run = _Run(Driver(table, workers), values, options)
        return run.to_the_end(sampled)


def _on_worker(workers: Workers, function: Callable[[pa.Table], Any], rows: pa.Table) -> Any:
    return workers.all(function, [(rows,)])[0].value


class _Run:
    def __init__(self, driver: Driver, values: _values.Values, options: dict[str, Any]) -> None:
        self._driver, self._values, self._options = driver, values, options
        self._done: list[str] = []
        self._results = [driver.commit(Staged())]
        self._conflicts: list[ConflictError] = []

    def to_the_end(self, sampled: _values.Values) -> Result:
        """A second pass takes the rows that came during the first, and those of a conflict."""
        driver = self._driver
        for passes in range(1, ATTEMPTS + 1):
            change, self._conflicts = driver.native.change(False, None), []
            tasks = change.plan_backfill(sampled, self._options, self._done, driver.workers.slots)
            self._pass(tasks)
            if not self._conflicts and (passes > 1 or not tasks):
                return _total(self._results)
        raise self._conflicts[0]

    def _pass(self, tasks: list[tuple[str, str, int]]) -> None:
        driver, staged, finished = self._driver, Staged(), list[tuple[str, str, int]]()
        arguments = ((driver.target, self._values, self._options, task) for task, _, _ in tasks)
        try:
            for done in driver.workers.each(_compute, arguments):
                staged.add(done.value)
                finished.append(tasks[done.number])
                is_due = sum(rows for _, _, rows in finished) >= self._options["rows_per_commit"]
                if is_due and not driver.workers.has_failed:
                    due, staged, finished = (staged, finished), Staged(), []
                    self._commit(*due)
        except RowsmithError as error:
            raise driver.carrying(error, staged.messages)  # noqa: B904
        self._commit(staged, finished)

    def _commit(self, staged: Staged, tasks: list[tuple[str, str, int]]) -> None:
        try:
            self._results.append(self._driver.commit(staged))
            self._done += [rows for _, rows, _ in tasks]
        except ConflictError as conflict:
            self._conflicts.append(conflict)


def _compute(target: Target, values: _values.Values, options: Any, task: str) -> Any:
    return target.open().change(False, None).backfill_share(values, options, task)


def _total(results: list[Result]) -> Result:
    counted = ("rows", "updated", "bytes_written")
    sums: dict[str, Any] = {name: sum(getattr(each, name) for each in results) for name in counted}
    return dataclasses.replace(max(results, key=lambda each: each.snapshot or 0), **sums)
