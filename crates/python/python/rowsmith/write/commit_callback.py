"""Code that runs after a commit."""

from __future__ import annotations

import abc
import dataclasses
from typing import Any

from rowsmith._results import Snapshot
from rowsmith.write.commit_message import DataFileMeta


@dataclasses.dataclass(frozen=True)
class CommitEntry:
    """A data file that a commit added."""

    partition: tuple[Any, ...]
    bucket: int
    file: DataFileMeta
    kind: int = 0


@dataclasses.dataclass
class CommitCallbackContext:
    snapshot: Snapshot
    commit_entries: list[CommitEntry]
    identifier: int


class CommitCallback(abc.ABC):
    @abc.abstractmethod
    def call(self, context: CommitCallbackContext) -> None:
        """Runs once the snapshot is published. What it raises leaves the snapshot in place."""

    def close(self) -> None:
        """Runs when the committer is closed."""
        return
