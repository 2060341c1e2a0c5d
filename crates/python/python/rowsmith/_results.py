"""What operations return."""

from __future__ import annotations

import dataclasses
import json
import re
from typing import Any, TypeVar

import pyarrow as pa

from rowsmith import _display

_Result = TypeVar("_Result", bound="Result")
_Snapshot = TypeVar("_Snapshot", bound="Snapshot")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Result(_display.Shown):
    """What a change did."""

    rows: int
    """The rows written, updated or deleted. An overwrite counts just those that it wrote."""
    inserted: int
    updated: int
    """The rows that were given values, even the ones they had."""
    deleted: int
    bytes_written: int
    """The size of all files written, metadata included."""
    snapshot: int | None
    """The snapshot that holds the change, or None if nothing changed."""
    executor: str | None
    """`native` or `fallback`, or None if there was nothing to do."""
    executor_reason: str | None
    """Why that executor ran."""
    awaits_compaction: bool
    """Whether committed rows stay invisible until the table is compacted."""
    created: bool
    """Whether it created the table."""
    unchanged: int = 0
    """Those of the updated rows that had all their values already."""
    partitions: tuple[str, ...] = ()
    """The partitions that an overwrite, truncation, restore or delete replaced as a whole."""

    @property
    def preview(self) -> pa.Table | None:
        """In a dry run, the first ten rows that would change, with `_CHANGE` as in a diff.

        An update, delete, upsert, merge, revert or publication has one, unless it changes no row
        or drops whole partitions.
        """
        return vars(self).get("_preview")

    def __str__(self) -> str:
        return "\n\n".join(each.text() for each in self._summaries())

    def _repr_html_(self) -> str:
        return "".join(each.html() for each in self._summaries())

    def _summaries(self) -> list[_display.Summary]:
        if self.preview is None:
            return [self._summary()]
        return [self._summary(), _display.preview("It would change", self.preview)]

    def _summary(self) -> _display.Summary:
        title = (
            "No new snapshot" if self.snapshot is None else f"Committed snapshot {self.snapshot}"
        )
        facts = []
        for name, value in dataclasses.asdict(self).items():
            if value and name not in ("snapshot", "executor_reason"):
                facts.append((name.replace("_", " "), _spelled(value)))
        return _display.Summary(title, rows=facts)

    @classmethod
    def _from_native(cls: type[_Result], outcome: dict[str, Any]) -> _Result:
        executor = outcome["executor"] or {}
        named = {"executor": executor.get("name"), "executor_reason": executor.get("reason")}
        fields = {**outcome, **named, "partitions": tuple(outcome["partitions"])}
        lines = fields.pop("preview", None)
        result = cls(**fields)
        if lines:
            # As a field it would keep `dataclasses.asdict` from giving plain data.
            object.__setattr__(result, "_preview", _as_one_table(lines))
        return result


def _as_one_table(batches: list[Any]) -> pa.Table:
    """New rows come without `_ROW_ID`, and get a null there."""
    tables = [pa.Table.from_batches([pa.record_batch(each)]) for each in batches]
    names = max((table.column_names for table in tables), key=len)
    return pa.concat_tables(tables, promote_options="default").select(names)


def _spelled(value: Any) -> str:
    if value is True:
        return "yes"
    if isinstance(value, tuple):
        return ", ".join(map(str, value[:5])) + (", …" if len(value) > 5 else "")
    return f"{value:,}" if isinstance(value, int) else str(value)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Compacted(Result):
    """What a compaction or a rescale did."""

    files_removed: int
    files_added: int
    rows_removed: int
    """The deleted rows and old versions of rows that it left out."""
    interleaved_files: int = 0
    """The small files that stay apart because other rows have the ids between theirs."""

    def _summary(self) -> _display.Summary:
        summary = super()._summary()
        if not self.interleaved_files:
            return summary
        hint = "materialize_deletions=True joins the interleaved files under new row ids."
        return dataclasses.replace(summary, note=hint)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Indexed(Result):
    """What building or dropping an index did."""

    files: int
    """The index files that it built or dropped."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Freed:
    """What was removed, or in a dry run would be."""

    snapshots: int
    files: int
    bytes: int
    changelogs: int = 0
    """The changelogs that had outlived their snapshots."""
    partitions: tuple[str, ...] = ()
    """The partitions that expired, such as `day=2024-05-01`."""
    consumers: tuple[str, ...] = ()
    """The consumers that had been idle for too long."""
    tags: tuple[str, ...] = ()
    """The tags that expired."""
    created_tags: tuple[str, ...] = ()
    """The automatic tags that were due, and so were made."""

    @classmethod
    def _from_native(cls, freed: dict[str, Any]) -> Freed:
        names = {key: tuple(value) for key, value in freed.items() if isinstance(value, list)}
        return cls(**{**freed, **names})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Purged:
    """What a purge did, or in a dry run would do."""

    files_rewritten: int
    """The data files that it wrote again without their dead values."""
    bytes_written: int
    snapshots: int
    """The earlier snapshots that it removed."""
    files: int
    """The files that it removed."""
    bytes: int
    out_of_reach: tuple[str, ...]
    """Where dead values may remain, each in a sentence."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class JobInfo:
    """What a table keeps of the backfills under one name."""

    name: str
    columns: tuple[str, ...]
    finished_rows: int
    """The rows that it has committed. Some may have been deleted since."""
    saved_rows: int
    """The rows whose values it has saved for a later commit. One saved twice counts twice."""

    @classmethod
    def _from_native(cls, job: dict[str, Any]) -> JobInfo:
        return cls(**{**job, "columns": tuple(job["columns"])})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Snapshot:
    """One committed state of a table. The fields are those of Paimon's snapshot file."""

    id: int
    schema_id: int
    commit_user: str
    commit_identifier: int
    commit_kind: str
    time_millis: int
    uuid: str | None = None
    operation: str | None = None
    total_record_count: int | None = None
    delta_record_count: int | None = None
    next_row_id: int | None = None
    watermark: int | None = None
    properties: dict[str, str] | None = None
    live_rows: int | None = dataclasses.field(default=None, compare=False)
    """In `history`, the rows that a scan of it gives. None under a primary key or a grant."""

    @property
    def message(self) -> str | None:
        """The message that its change was given."""
        return (self.properties or {}).get("rowsmith.message")

    @property
    def changes(self) -> dict[str, int] | None:
        """The rows `inserted`, `updated`, `unchanged` and `deleted`, as in a `Result`. None if the
        commit changed no row, or its writer did not count them."""
        counts = (self.properties or {}).get("rowsmith.changes")
        return None if counts is None else dict(json.loads(counts))

    @classmethod
    def _from_native(cls: type[_Snapshot], file: dict[str, Any]) -> _Snapshot:
        snake = {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in file.items()}
        return cls(**{f.name: snake[f.name] for f in dataclasses.fields(cls) if f.name in snake})
