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
from rowsmith._progress import Progress, reporting
from rowsmith._results import Result
from rowsmith._values import ColumnType
from rowsmith.ray._driver import Driver, Staged, Target, open_table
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
    progress: Progress = False,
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
    with (
        contextlib.closing(Workers(ray_remote_args, concurrency, is_class)) as workers,
        reporting(progress) as on_progress,
    ):
        # To learn a new column's type, the driver tries the function on one row.
        remote = using if isinstance(using, str) else functools.partial(_on_worker, workers, using)
        values, sampled = (
            _values.Values.using(types, f, inputs, batch_rows) for f in (using, remote)
        )
        driver = Driver(table, workers)
        change = driver.native.change(True, on_progress)
        loop = functools.partial(change.backfill_on, sampled, options)
        return driver.drive(loop, functools.partial(_compute, values, options))


def _on_worker(workers: Workers, function: Callable[[pa.Table], Any], rows: pa.Table) -> Any:
    return workers.all(function, [(rows,)])[0].value


def _compute(values: _values.Values, options: Any, target: Target, share: str) -> Staged:
    return target.open().change(False, None).backfill_share(values, options, share)
