"""What a read covers."""

from __future__ import annotations

import dataclasses
import functools
import json
import uuid
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rowsmith import _split
from rowsmith.errors import UnsupportedError
from rowsmith.schema.data_types import DataField
from rowsmith.table.row.generic_row import GenericRow
from rowsmith.utils.range import Range
from rowsmith.write.commit_message import DataFileMeta, _partition_values

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable


@dataclasses.dataclass(frozen=True)
class Split:
    """Some files of a snapshot if it comes from a plan. One that you make is a whole snapshot."""

    snapshot_id: int | None
    """None for the state that the table's options or its captured plan name."""
    after: int | None = None
    """If given, just the rows that commits after this snapshot added."""
    row_ids: tuple[int, ...] | None = None
    """If given, just the rows that a search has found."""

    def merged_row_count(self) -> int | None:
        """How many rows it gives without a filter, if its plan tells."""
        return None

    def _query(self, table: FileStoreTable, query: dict[str, Any]) -> dict[str, Any]:
        """`query` on all that this split names."""
        filters = list(query.get("filters", ()))
        if self.row_ids is not None:
            builder = table.new_read_builder().new_predicate_builder()
            filters.append(builder.is_in("_ROW_ID", list(self.row_ids))._expression)
        version = {"snapshot": self.snapshot_id, "latest_schema": self.snapshot_id is not None}
        return {**query, **version, "after": self.after, "filters": filters}

    def _divide(
        self, table: FileStoreTable, query: dict[str, Any], ranges: tuple[Range, ...] | None = None
    ) -> list[_PlannedSplit]:
        """The parts of this whole snapshot that `query` may need, in `ranges` of row ids."""
        natives = table._reader.native.splits(self._query(table, _within(table, query, ranges)), 1)
        part = functools.partial(
            _PlannedSplit,
            self.snapshot_id,
            self.after,
            self.row_ids,
            _plan_id=uuid.uuid4(),
            _partition_keys=tuple(table._partition_fields()),
            _ranges=ranges,
        )
        return [part(_files=_split.Split(native)) for native in natives]


@dataclasses.dataclass(frozen=True)
class _StoredFile(DataFileMeta):
    file_path: str
    level: int
    schema_id: int
    min_sequence_number: int
    max_sequence_number: int
    delete_row_count: int | None
    external_path: str | None
    created_millis: int | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class _PlannedSplit(Split):
    _files: _split.Split
    _plan_id: uuid.UUID
    _partition_keys: tuple[DataField, ...] = dataclasses.field(compare=False, repr=False)
    _ranges: tuple[Range, ...] | None = None
    """If given, just the rows with these ids. They are ascending and apart."""
    _window: range | None = None
    """If given, just the rows at these places among those that its files give."""

    @property
    def row_count(self) -> int:
        """How many rows of its files it covers. Deletes, merging and the filter may leave fewer."""
        if self._ranges is not None:
            return sum(each.count() for each in self._own_ranges())
        return self._files.stored_rows if self._window is None else len(self._window)

    @property
    def file_size(self) -> int:
        return self._files.stored_bytes

    @property
    def files(self) -> list[_StoredFile]:
        return [
            _stored_file(file, group["directory"])
            for group in self._groups()
            for file in (group["anchor"], *group["overlays"])
        ]

    @property
    def file_paths(self) -> list[str]:
        return [file.file_path for file in self.files]

    @property
    def partition(self) -> GenericRow:
        values = _partition_values(self._shared("partition"), self._partition_keys)
        return GenericRow(list(values), self._partition_keys)

    @property
    def bucket(self) -> int:
        return int(self._shared("bucket"))

    @property
    def raw_convertible(self) -> bool:
        """Whether each of its files is read alone, and not merged with another."""
        plan = self._plan()
        if plan["schema"]["primaryKeys"]:
            return len(plan["groups"]) == 1 and plan["groups"][0]["anchor"]["retractions"] == 0
        return not any(group["overlays"] for group in plan["groups"])

    def merged_row_count(self) -> int | None:
        if self._plan()["schema"]["primaryKeys"] and not self.raw_convertible:
            return None
        deleted = [vector["slot"]["cardinality"] for vector in self._deletion_vectors()]
        if self.row_ids is not None or None in deleted:
            return None
        if deleted and self.row_count < self._files.stored_rows:
            return None
        return self.row_count - int(sum(deleted))

    def _query(self, table: FileStoreTable, query: dict[str, Any]) -> dict[str, Any]:
        return super()._query(table, _within(table, query, self._ranges))

    def _own_ranges(self) -> list[Range]:
        """The ids of the rows that it covers, in a table with data evolution."""
        anchors = [group["anchor"] for group in self._groups()]
        whole = [Range(f["first_row_id"], f["first_row_id"] + f["rows"] - 1) for f in anchors]
        if self._ranges is None:
            return whole
        pairs = ((own, wanted) for own in whole for wanted in self._ranges if own.overlaps(wanted))
        return [Range(max(a.from_, b.from_), min(a.to, b.to)) for a, b in pairs]

    def _deletion_vectors(self) -> list[Any]:
        return [group["deletions"] for group in self._groups() if group["deletions"]]

    def _shared(self, name: str) -> Any:
        first, *others = (group[name] for group in self._groups())
        if any(other != first for other in others):
            raise UnsupportedError(f"these changes move keys, so their split has no single {name}")
        return first

    def _groups(self) -> list[Any]:
        return list(self._plan()["groups"])

    def _plan(self) -> Any:
        return json.loads(self._files.to_json())["plan"]


@dataclasses.dataclass
class Plan:
    _splits: list[Split]
    snapshot_id: int | None = None

    def splits(self) -> list[Split]:
        return self._splits


def _stored_file(file: Any, directory: str) -> _StoredFile:
    return _StoredFile(
        file_name=file["name"],
        file_size=file["size"],
        row_count=file["rows"],
        first_row_id=file["first_row_id"],
        write_cols=file["write_columns"],
        file_path=file["external_path"] or f"{directory}/{file['name']}",
        level=file["level"],
        schema_id=file["schema_id"],
        min_sequence_number=file["min_sequence"],
        max_sequence_number=file["max_sequence"],
        delete_row_count=file["retractions"],
        external_path=file["external_path"],
        created_millis=file["created_millis"],
    )


def _within(
    table: FileStoreTable, query: dict[str, Any], ranges: Sequence[Range] | None
) -> dict[str, Any]:
    if ranges is None:
        return query
    builder = table.new_read_builder().new_predicate_builder()
    single = [each.from_ for each in ranges if each.count() == 1]
    tests = [builder.between("_ROW_ID", r.from_, r.to) for r in ranges if r.count() > 1]
    if single or not tests:
        tests.append(builder.is_in("_ROW_ID", single))
    any_of = {"Or": [test._expression for test in tests]}
    return {**query, "filters": [*query.get("filters", ()), any_of]}
