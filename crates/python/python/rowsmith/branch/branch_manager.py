"""Makes, finds and removes a table's branches."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rowsmith import _native
from rowsmith._table import Table
from rowsmith.catalog.catalog_exception import (
    BranchAlreadyExistException,
    BranchNotExistException,
    _renaming,
)
from rowsmith.errors import AlreadyExistsError, InvalidInputError, UnsupportedError

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable

DEFAULT_MAIN_BRANCH = "main"
_NO_ROWS = 0
"""The snapshot before the first."""


class BranchManager:
    def __init__(self, table: FileStoreTable) -> None:
        self._paimon_table = table
        self._table = Table(table._handle)

    @staticmethod
    def is_main_branch(branch: str) -> bool:
        return branch == DEFAULT_MAIN_BRANCH

    @staticmethod
    def normalize_branch(branch: str | None) -> str:
        return (branch or "").strip() or DEFAULT_MAIN_BRANCH

    def branches(self) -> list[str]:
        return list(self._table.branches())

    def branch_exists(self, branch_name: str) -> bool:
        return branch_name in self.branches()

    def create_branch(
        self, branch_name: str, tag_name: str | None = None, ignore_if_exists: bool = False
    ) -> None:
        """Starts a branch with the rows of a tag. Without a tag it starts empty."""
        tag = None if tag_name is None else self._paimon_table.tag_manager().get_or_throw(tag_name)
        taken = BranchAlreadyExistException(branch_name)
        with _renaming(AlreadyExistsError, taken, ignore_if_exists):
            self._table.create_branch(branch_name, _NO_ROWS if tag_name is None else tag_name)
            if tag_name is not None and tag is not None:
                branch = self._paimon_table._on_branch(branch_name)
                branch.create_tag(tag_name, tag.id, ignore_if_exists=True)

    def drop_branch(self, branch_name: str) -> None:
        self._require(branch_name)
        self._table.delete_branch(branch_name)

    def rename_branch(self, from_branch: str, to_branch: str) -> None:
        self._require(from_branch)
        with _renaming(AlreadyExistsError, BranchAlreadyExistException(to_branch)):
            self._table.rename_branch(from_branch, to_branch)

    def fast_forward(self, branch_name: str) -> None:
        """Gives main the rows of the branch, in one new snapshot.

        It refuses if main has changes of its own, which PyPaimon would discard.
        """
        self._require(branch_name)
        if not self._has_all_of_main(branch_name):
            raise UnsupportedError(
                f"main has changes that branch `{branch_name}` lacks, and a fast-forward would "
                f"discard them; `rowsmith.open(...).publish({branch_name!r})` keeps those of both"
            )
        self._table.publish(branch_name)

    def _has_all_of_main(self, name: str) -> bool:
        branch = self._paimon_table._on_branch(name)._handle.native
        tagged = [tag["snapshot"] for tag in _native.Upkeep(branch).tags()]
        shared = {file["deltaManifestList"] for file in [*branch.history(None), *tagged]}
        of_main = self._paimon_table.snapshot_manager().list_snapshots()
        own_names = set()
        for snapshot in reversed(of_main):
            if snapshot.delta_manifest_list in shared:
                return True
            # A dropped branch may have had the name, so a published state must vouch for it.
            # The branch keeps only the last such state for certain.
            notes = snapshot.properties or {}
            if notes.get("rowsmith.published-state") in shared:
                own_names.add(notes["rowsmith.publishes"])
            is_published = notes.get("rowsmith.publishes") in own_names
            if not is_published and snapshot.commit_kind not in ("COMPACT", "ANALYZE"):
                return False
        return not of_main or of_main[0].id == _NO_ROWS + 1

    def _require(self, name: str) -> None:
        if self.is_main_branch(self.normalize_branch(name)):
            raise InvalidInputError(f"this takes another branch than main, not {name!r}")
        if not self.branch_exists(name):
            raise BranchNotExistException(name)
