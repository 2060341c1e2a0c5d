"""Stages changes to existing rows."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa

from rowsmith import _convert, _native, _values
from rowsmith._merge import On, WhenMatched, WhenNotMatched
from rowsmith._plan import Plan
from rowsmith._scan import Scan
from rowsmith.common.predicate import Predicate
from rowsmith.common.predicate_builder import PredicateBuilder
from rowsmith.errors import InvalidInputError, _row_range
from rowsmith.schema.data_types import PyarrowFieldParser
from rowsmith.table.data_evolution_merge_into import merge_into
from rowsmith.table.row.generic_row import GenericRow, _batch
from rowsmith.write.commit_message import CommitMessage, _wrap
from rowsmith.write.table_commit import _identifier
from rowsmith.write.table_delete import TableDeleteByRowId
from rowsmith.write.table_update_by_row_id import TableUpdateByRowId

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable

_Self = TypeVar("_Self", bound="TableUpdate")
_BATCH_IDENTIFIER = 2**63 - 1


class TableUpdate:
    """Each call plans against the latest snapshot, and returns messages to commit."""

    def __init__(self, table: FileStoreTable, commit_user: str) -> None:
        self.table = table
        self.commit_user = commit_user
        self.update_cols: list[str] | None = None
        self.projection: list[str] | None = None

    def with_update_type(self: _Self, update_cols: Sequence[str]) -> _Self:
        """Sets just these columns, whatever others the input has."""
        if unknown := [name for name in update_cols if name not in self.table.field_names]:
            raise InvalidInputError(f"there is no column `{unknown[0]}`")
        self.update_cols = list(update_cols)
        return self

    def with_read_projection(self, projection: Sequence[str]) -> None:
        """Makes a shard updater read just these columns."""
        self.projection = list(projection)

    def plan(self) -> Plan:
        """Captures the latest snapshot, for `with_plan` here or in another process."""
        return self.table.plan()

    def with_plan(self: _Self, plan: Plan) -> _Self:
        """Stages from `plan`, without reading a snapshot or manifest."""
        self.table = self.table.with_plan(plan)
        return self

    def check(self, commit_messages: Sequence[CommitMessage]) -> list[range]:
        """Raises the conflict that a commit would meet now. Otherwise it returns the row ids of
        the groups whose updates a commit would stage anew."""
        ranges = self.table._handle.native.check([message._json for message in commit_messages])
        return [_row_range(each) for each in ranges]

    def new_predicate_builder(self) -> PredicateBuilder:
        return self.table.new_read_builder().new_predicate_builder()

    def new_shard_updator(self, shard_num: int, total_shard_count: int) -> ShardTableUpdator:
        columns = self.update_cols or []
        return ShardTableUpdator(
            self.table, self.projection, columns, self.commit_user, shard_num, total_shard_count
        )

    def _change(self, commit_identifier: int = _BATCH_IDENTIFIER) -> _native.Change:
        _identifier(commit_identifier)
        return self.table._handle.native.change(False, None)

    def _schema(self, names: Iterable[str]) -> pa.Schema:
        fields = [field for field in self.table.fields if field.name in names]
        return PyarrowFieldParser.from_paimon_schema(fields)

    def _upsert(self, data: Any, keys: Sequence[str], identifier: int) -> list[CommitMessage]:
        rows = _convert.source(data, self.table._handle.types())
        keys = _convert.names(keys)
        return _wrap(self.table, self._change(identifier).upsert(rows, keys, self.update_cols))

    def _upsert_rows(self, rows: Any, keys: Sequence[str], identifier: int) -> list[CommitMessage]:
        listed = [rows] if isinstance(rows, GenericRow) else list(rows)
        names = {name for row in listed for name in row.to_dict()} or {*self.table.field_names}
        if unknown := names.difference(self.table.field_names):
            raise InvalidInputError(f"the table has no column `{min(unknown)}`")
        return self._upsert(_batch(listed, self._schema(names)), keys, identifier)

    def _update_where(
        self,
        predicate: Predicate | None,
        assignments: Mapping[str, Any],
        inputs: Sequence[str] | None,
        identifier: int,
    ) -> list[CommitMessage]:
        values = _values.Values.of(assignments, inputs or [], self.table._handle.types())
        return _wrap(self.table, self._change(identifier).update(_condition(predicate), values))

    def _delete_where(self, predicate: Predicate | None, identifier: int) -> list[CommitMessage]:
        return _wrap(self.table, self._change(identifier).delete(_condition(predicate)))


def _condition(predicate: Predicate | None) -> Any:
    return _values.EVERY_ROW if predicate is None else predicate._expression


class BatchTableUpdate(TableUpdate):
    def new_update_by_row_id(self) -> TableUpdateByRowId:
        return TableUpdateByRowId(self.table, self.commit_user, _BATCH_IDENTIFIER)

    def update_by_arrow_with_row_id(self, table: Any) -> list[CommitMessage]:
        return self.new_update_by_row_id()._stage(table, self.update_cols)

    def update_by_arrow_batches_with_row_id(self, tables: Iterable[Any]) -> list[CommitMessage]:
        """Stages `tables`, which have the same columns, as one update."""
        rest = iter(tables)
        first = list(itertools.islice(rest, 1))
        return self.update_by_arrow_with_row_id(itertools.chain(first, rest)) if first else []

    def upsert_by_arrow_with_key(
        self, table: Any, upsert_keys: Sequence[str]
    ) -> list[CommitMessage]:
        return self._upsert(table, upsert_keys, _BATCH_IDENTIFIER)

    def upsert_by_key(self, rows: Any, upsert_keys: Sequence[str]) -> list[CommitMessage]:
        return self._upsert_rows(rows, upsert_keys, _BATCH_IDENTIFIER)

    def update_by_predicate(
        self,
        predicate: Predicate | None,
        assignments: Mapping[str, Any],
        read_columns: Sequence[str] | None = None,
    ) -> list[CommitMessage]:
        return self._update_where(predicate, assignments, read_columns, _BATCH_IDENTIFIER)

    def delete_by_predicate(self, predicate: Predicate | None) -> list[CommitMessage]:
        return self._delete_where(predicate, _BATCH_IDENTIFIER)

    def delete_by_row_id(self, row_ids: Iterable[int]) -> list[CommitMessage]:
        return TableDeleteByRowId(self.table).delete(row_ids)

    def merge_into(
        self,
        source: Any,
        *,
        on: On,
        when_matched: Sequence[WhenMatched] = (),
        when_not_matched: Sequence[WhenNotMatched] = (),
    ) -> list[CommitMessage]:
        return merge_into(
            self.table,
            source,
            on=on,
            when_matched=when_matched,
            when_not_matched=when_not_matched,
            commit_user=self.commit_user,
        )


class StreamTableUpdate(TableUpdate):
    def new_update_by_row_id(self, commit_identifier: int) -> TableUpdateByRowId:
        return TableUpdateByRowId(self.table, self.commit_user, commit_identifier)

    def update_by_arrow_with_row_id(
        self, table: Any, commit_identifier: int
    ) -> list[CommitMessage]:
        return self.new_update_by_row_id(commit_identifier)._stage(table, self.update_cols)

    def upsert_by_arrow_with_key(
        self, table: Any, upsert_keys: Sequence[str], commit_identifier: int
    ) -> list[CommitMessage]:
        return self._upsert(table, upsert_keys, commit_identifier)

    def upsert_by_key(
        self, rows: Any, upsert_keys: Sequence[str], commit_identifier: int
    ) -> list[CommitMessage]:
        return self._upsert_rows(rows, upsert_keys, commit_identifier)

    def update_by_predicate(
        self,
        predicate: Predicate | None,
        assignments: Mapping[str, Any],
        commit_identifier: int,
        read_columns: Sequence[str] | None = None,
    ) -> list[CommitMessage]:
        return self._update_where(predicate, assignments, read_columns, commit_identifier)

    def delete_by_predicate(
        self, predicate: Predicate | None, commit_identifier: int
    ) -> list[CommitMessage]:
        return self._delete_where(predicate, commit_identifier)

    def delete_by_row_id(
        self, row_ids: Iterable[int], commit_identifier: int
    ) -> list[CommitMessage]:
        _identifier(commit_identifier)
        return TableDeleteByRowId(self.table).delete(row_ids)

    def merge_into(
        self,
        source: Any,
        *,
        on: On,
        when_matched: Sequence[WhenMatched] = (),
        when_not_matched: Sequence[WhenNotMatched] = (),
        commit_identifier: int,
    ) -> list[CommitMessage]:
        return merge_into(
            self.table,
            source,
            on=on,
            when_matched=when_matched,
            when_not_matched=when_not_matched,
            commit_user=self.commit_user,
            commit_identifier=_identifier(commit_identifier),
        )


class ShardTableUpdator:
    """Reads the live rows of one shard, and takes one row of new values for each, in order."""

    def __init__(
        self,
        table: FileStoreTable,
        projection: Sequence[str] | None,
        write_cols: Sequence[str],
        commit_user: str,
        shard_num: int,
        total_shard_count: int,
    ) -> None:
        if min(shard_num, total_shard_count) < 0:
            raise InvalidInputError("a shard's number and the count of shards are not negative")
        self.table, self.commit_user, self.write_cols = table, commit_user, list(write_cols)
        self._types = table._handle.types()
        self._updater = table._handle.native.shard_updater(
            (shard_num, total_shard_count), projection, self.write_cols
        )

    def arrow_reader(self) -> pa.RecordBatchReader:
        return Scan(self._updater.read).to_reader()

    def update_by_arrow_batch(self, data: pa.RecordBatch) -> None:
        self._updater.write(_convert.batch(data, self._types))

    def prepare_commit(self) -> list[CommitMessage]:
        """It is an error if a row has got no values."""
        return _wrap(self.table, self._updater.prepare())
