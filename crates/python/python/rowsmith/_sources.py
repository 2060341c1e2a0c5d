"""A table as a source for query engines, notebooks and training loops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from rowsmith import _convert, _display
from rowsmith._batches import Batches
from rowsmith._handle import Handle
from rowsmith._reading import Reading, query_of
from rowsmith.errors import InvalidInputError, RowsmithError
from rowsmith.schema.data_types import DataField

if TYPE_CHECKING:
    import polars
    import pyarrow.dataset


class Sources(_display.Shown):
    _handle: Handle

    def count(
        self, where: str | None = None, *, snapshot: int | None = None, tag: str | None = None
    ) -> int:
        """How many rows match. Files are read only where their metadata leaves that open."""
        return self._reading(None if where is None else [], where, snapshot, tag).count()

    def head(
        self, n: int = 5, columns: str | Iterable[str] | None = None, *, where: str | None = None
    ) -> pa.Table:
        """The first `n` rows that a `scan` gives."""
        if n < 0:
            raise InvalidInputError(f"`n` is a number of rows, not {n}")
        rows = self._reading(columns, where, None, None).narrowed(limit=n)()
        return _convert.table(rows.read_all(None))

    def to_dataset(
        self,
        columns: str | Iterable[str] | None = None,
        *,
        where: str | None = None,
        snapshot: int | None = None,
        tag: str | None = None,
        with_row_id: bool = False,
    ) -> pyarrow.dataset.Dataset:
        """One snapshot as a pyarrow dataset, for DuckDB and DataFusion.

        A query reads only its columns, from the files that its filter may match. `with_row_id` adds
        the column `_ROW_ID`.
        """
        from rowsmith._dataset import Dataset

        return Dataset(self._reading(columns, where, snapshot, tag, with_row_id))

    def to_polars(
        self,
        columns: str | Iterable[str] | None = None,
        *,
        where: str | None = None,
        snapshot: int | None = None,
        tag: str | None = None,
        with_row_id: bool = False,
    ) -> polars.LazyFrame:
        """One snapshot as a lazy frame of Polars, which is read as `to_dataset` is."""
        from rowsmith._lazy_frame import lazy_frame

        return lazy_frame(self._reading(columns, where, snapshot, tag, with_row_id))

    def batches(
        self,
        batch_size: int,
        columns: str | Iterable[str] | None = None,
        *,
        where: str | None = None,
        shuffle: bool = False,
        seed: int | None = None,
        shard: tuple[int, int] = (0, 1),
        snapshot: int | None = None,
        tag: str | None = None,
    ) -> Batches:
        """One snapshot's rows as Arrow batches of `batch_size`, in bounded memory.

        The shards `(0, count)` to `(count - 1, count)` of one snapshot give each row once, whatever
        their seeds. The workers of PyTorch's `DataLoader` share a shard in the same way.
        """
        reading = self._reading(columns, where, snapshot, tag)
        return Batches(reading, batch_size, shuffle, seed, shard)

    def partitions(self) -> list[dict[str, Any]]:
        """Each partition that has files, with its `rows`, `files` and `bytes`."""
        return list(self._handle.native.partitions())

    def files(self) -> list[dict[str, Any]]:
        """Each data file's `location`, `partition`, `bucket`, `level`, `rows` and `bytes`."""
        return list(self._handle.native.files())

    def system_table(
        self,
        name: str,
        columns: str | Iterable[str] | None = None,
        *,
        where: str | None = None,
        limit: int | None = None,
        snapshot: int | None = None,
        tag: str | None = None,
    ) -> pa.Table:
        """The table's metadata as rows: `snapshots`, `tags`, `branches`, `consumers`, `schemas` or
        `options`; or of one version, `files`, `partitions`, `buckets` or `manifests`."""
        query = query_of(columns, snapshot, tag)
        query.update(system_table=name, sql=where, limit=limit)
        return _convert.table(self._handle.native.read(query, None).read_all(None))

    def _reading(
        self,
        columns: str | Iterable[str] | None,
        where: str | None,
        snapshot: int | None,
        tag: str | None,
        with_row_id: bool = False,
    ) -> Reading:
        reading = Reading(self._handle, query_of(columns, snapshot, tag) | {"sql": where})
        if with_row_id and "_ROW_ID" not in (names := reading.describe().names):
            return reading.narrowed([*names, "_ROW_ID"])
        return reading

    def _summary(self) -> _display.Summary:
        title = f"Table {self._handle.native.name()}"
        try:
            schema = self._handle.native.schema()
            # Counting the keys of a table may take reading them.
            note = "" if schema["primaryKeys"] else _display.counted(self.count(), "row")
        except RowsmithError as error:
            return _display.Summary(title, note=f"It cannot be read: {error}")
        roles = {"primary key": schema["primaryKeys"], "partition key": schema["partitionKeys"]}
        columns = []
        for field in map(DataField.from_dict, schema["fields"]):
            own = ", ".join(role for role, names in roles.items() if field.name in names)
            columns.append((field.name, str(field.type), own))
        return _display.Summary(title, [("column", "type", "")], columns, note)
