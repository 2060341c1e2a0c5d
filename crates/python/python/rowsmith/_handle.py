"""A native table that pickles, as its name and options."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from rowsmith import _convert, _native
from rowsmith._columns import Types
from rowsmith._plan import Plan
from rowsmith.table.row import blob

MESSAGE = "rowsmith.message"
"""The option that gives a change its message, and the snapshot's property that has it."""


@dataclasses.dataclass(frozen=True, repr=False)
class Handle:
    native: _native.Table
    options: dict[str, str]
    """They may hold secrets."""
    plan: Plan | None = None
    blob_factory: blob.UriReaderFactory | None = None

    @classmethod
    def open(
        cls,
        name: str,
        options: Mapping[str, Any] | None,
        plan: Plan | None = None,
        blob_factory: blob.UriReaderFactory | None = None,
    ) -> Handle:
        spelled = _convert.options(options)
        native = _native.Session(spelled).open(name)
        if blob_factory is not None:
            native = native.with_blob_source(blob._source(blob_factory))
        handle = cls(native, spelled, None, blob_factory)
        return handle if plan is None else handle.with_plan(plan)

    @property
    def table_options(self) -> dict[str, str]:
        """Those that override the table's, and say nothing of how to reach it."""
        return {k: v for k, v in self.options.items() if not _native.is_connection_option(k)}

    @property
    def version(self) -> dict[str, str]:
        """The options that make it read another state than the latest."""
        return {key: value for key, value in self.options.items() if key.startswith("scan.")}

    def types(self) -> Types:
        """The types of its columns, for one call's input."""
        return _convert.types_of(lambda: self.native)

    def changing(self, dry_run: bool, message: str | None = None) -> _native.Table:
        """The table for a change, which records `message`, or in a dry run stores nothing."""
        native = self.native if message is None else self.native.with_option(MESSAGE, message)
        return native.dry_run() if dry_run else native

    def with_plan(self, plan: Plan) -> Handle:
        return dataclasses.replace(self, native=self.native.with_plan(plan._native), plan=plan)

    def with_blob_factory(self, factory: blob.UriReaderFactory | None) -> Handle:
        return self.open(self.native.name(), self.options, self.plan, factory)

    def reads_other_branch(self) -> bool:
        """Whether its scans take rows from another branch, of which its snapshots say nothing."""
        options = self.native.schema()["options"] | self.options
        return any(options.get(key) for key in ["scan.fallback-branch", "scan.primary-branch"])

    def with_options(self, options: Mapping[str, Any]) -> Handle:
        """Overrides more options. None takes an override back."""
        merged = {**self.options, **options}
        kept = {key: value for key, value in merged.items() if value is not None}
        return self.open(self.native.name(), kept, self.plan, self.blob_factory)

    def __reduce__(self) -> tuple[Any, ...]:
        return Handle.open, (self.native.name(), self.options, self.plan, self.blob_factory)
