"""Commits messages."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rowsmith import _convert
from rowsmith._results import Snapshot
from rowsmith.errors import InvalidInputError, StateError
from rowsmith.write.commit_callback import CommitCallback, CommitCallbackContext, CommitEntry
from rowsmith.write.commit_message import CommitMessage, _file_meta, _python_values

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable


def _identifier(given: int) -> int:
    if not -(2**63) <= operator.index(given) < 2**63:
        raise InvalidInputError(f"commit identifier {given} is not a signed 64-bit integer")
    return operator.index(given)


def _null_name(table: FileStoreTable) -> str:
    return str(table.table_schema.options.get("partition.default-name", "__DEFAULT_PARTITION__"))


def _to_drop(
    table: FileStoreTable, partitions: Sequence[Mapping[str, Any]]
) -> list[dict[str, Any]]:
    """The values of `partitions`, with None for the name that stands for null."""
    specs = list(partitions)
    if not all(specs):
        raise InvalidInputError("a partition without values would drop every row of the table")
    null = _null_name(table)
    return [{key: None if v == null else v for key, v in spec.items()} for spec in specs]


class TableCommit:
    def __init__(
        self, table: FileStoreTable, commit_user: str, static_partition: Mapping[str, Any] | None
    ) -> None:
        self.table = table
        self.commit_user = commit_user
        self.overwrite_partition = None if static_partition is None else dict(static_partition)
        self.awaits_compaction = False
        """Whether rows of its last commit stay invisible until the table is compacted."""
        self._callbacks: list[CommitCallback] = []

    def add_commit_callback(self, callback: CommitCallback) -> None:
        self._callbacks.append(callback)

    def abort(self, commit_messages: Sequence[CommitMessage]) -> None:
        """Removes the messages' files. It refuses if they were committed, or may have been."""
        self.table._handle.native.abort([message._json for message in commit_messages])

    def close(self) -> None:
        while self._callbacks:
            self._callbacks.pop(0).close()

    def _commit(
        self,
        messages: Sequence[CommitMessage],
        *,
        identifier: int | None = None,
        properties: Mapping[str, str] | None = None,
        overwrite: Any = None,
    ) -> None:
        native = self.table._handle.native
        how = {
            "user": self.commit_user,
            "identifier": identifier,
            "properties": dict(properties or {}),
            "overwrite": overwrite,
        }
        outcome = native.commit([message._json for message in messages], how)
        committed, self.awaits_compaction = outcome["snapshot"], outcome["awaits_compaction"]
        if committed is None or not self._callbacks:
            return
        snapshot = Snapshot._from_native(native.snapshot(committed, self.commit_user))
        keys = self.table._partition_fields()
        entries = [
            CommitEntry(_python_values(file["partition"], keys), file["bucket"], _file_meta(file))
            for file in native.added_files(committed, self.commit_user)
        ]
        for callback in self._callbacks:
            callback.call(CommitCallbackContext(snapshot, entries, snapshot.commit_identifier))


class BatchTableCommit(TableCommit):
    """Commits once."""

    def __init__(
        self, table: FileStoreTable, commit_user: str, static_partition: Mapping[str, Any] | None
    ) -> None:
        super().__init__(table, commit_user, static_partition)
        self.batch_committed = False

    def commit(
        self,
        commit_messages: Sequence[CommitMessage],
        snapshot_properties: Mapping[str, str] | None = None,
    ) -> None:
        self._use_up()
        within = self.overwrite_partition
        overwrite = None if within is None else {"AutoWithin": _convert.partition(within)}
        self._commit(commit_messages, properties=snapshot_properties, overwrite=overwrite)

    def truncate_table(self) -> None:
        self._use_up()
        self._commit([], overwrite="Table")

    def truncate_partitions(self, partitions: Sequence[Mapping[str, Any]]) -> None:
        listed = [_convert.partition(each) for each in _to_drop(self.table, partitions)]
        self._use_up()
        self._commit([], overwrite={"Partitions": listed})

    def _use_up(self) -> None:
        if self.batch_committed:
            raise StateError("a batch committer commits once; make a new one")
        self.batch_committed = True


class StreamTableCommit(TableCommit):
    """Commits checkpoints. One whose identifier is not above the user's last changes nothing."""

    def __init__(self, table: FileStoreTable, commit_user: str) -> None:
        super().__init__(table, commit_user, None)

    def commit(
        self,
        commit_messages: Sequence[CommitMessage],
        commit_identifier: int,
        snapshot_properties: Mapping[str, str] | None = None,
    ) -> None:
        self._commit(
            commit_messages,
            identifier=_identifier(commit_identifier),
            properties=snapshot_properties,
        )
