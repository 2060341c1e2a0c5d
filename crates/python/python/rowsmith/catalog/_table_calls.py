"""A catalog's calls on the tags, branches and partitions of one table."""

from __future__ import annotations

import abc
import bisect
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from rowsmith._table import Table
from rowsmith.api.api_response import GetTagResponse, PagedList, Partition
from rowsmith.catalog.catalog_exception import TagNotExistException
from rowsmith.common.identifier import Identifier
from rowsmith.errors import InvalidInputError
from rowsmith.read.plan import _PlannedSplit
from rowsmith.table.file_store_table import FileStoreTable
from rowsmith.write.table_commit import _null_name, _to_drop

_Element = TypeVar("_Element")


class TableCalls(abc.ABC):
    @abc.abstractmethod
    def _data_table(self, identifier: str | Identifier) -> FileStoreTable: ...

    def create_tag(
        self,
        identifier: str | Identifier,
        tag_name: str,
        snapshot_id: int | None = None,
        time_retained: str | None = None,
        ignore_if_exists: bool = False,
    ) -> None:
        table = self._data_table(identifier)
        table.create_tag(tag_name, snapshot_id, ignore_if_exists, time_retained)

    def delete_tag(self, identifier: str | Identifier, tag_name: str) -> None:
        if not self._data_table(identifier).delete_tag(tag_name):
            raise TagNotExistException(tag_name)

    def get_tag(self, identifier: str | Identifier, tag_name: str) -> GetTagResponse:
        tags = self._data_table(identifier).tag_manager()
        tag = tags.get_or_throw(tag_name)
        created = tag.tag_create_time
        return GetTagResponse(
            tag_name=tag_name,
            snapshot=tag.trim_to_snapshot(),
            tag_create_time=None if created is None else round(created.timestamp() * 1000),
            tag_time_retained=(tags._row(tag_name) or {}).get("time_retained"),
        )

    def list_tags_paged(
        self,
        identifier: str | Identifier,
        max_results: int | None = None,
        page_token: str | None = None,
        tag_name_prefix: str | None = None,
    ) -> PagedList[str]:
        names = self._data_table(identifier).list_tags()
        wanted = {name: name for name in names if name.startswith(tag_name_prefix or "")}
        return _page(wanted, max_results, page_token)

    def list_branches(self, identifier: str | Identifier) -> list[str]:
        return self._data_table(identifier).branch_manager().branches()

    def create_branch(
        self, identifier: str | Identifier, branch_name: str, tag_name: str | None = None
    ) -> None:
        self._data_table(identifier).branch_manager().create_branch(branch_name, tag_name)

    def drop_branch(self, identifier: str | Identifier, branch_name: str) -> None:
        self._data_table(identifier).branch_manager().drop_branch(branch_name)

    def rename_branch(self, identifier: str | Identifier, from_branch: str, to_branch: str) -> None:
        self._data_table(identifier).rename_branch(from_branch, to_branch)

    def fast_forward(self, identifier: str | Identifier, branch_name: str) -> None:
        self._data_table(identifier).branch_manager().fast_forward(branch_name)

    def list_partitions_paged(
        self,
        identifier: str | Identifier,
        max_results: int | None = None,
        page_token: str | None = None,
        partition_name_pattern: str | None = None,
    ) -> PagedList[Partition]:
        """Those that a scan reads. The pattern is for names such as `day=1,kind=a`, with `*` for
        any text."""
        table = self._data_table(identifier)
        by_name: dict[str, tuple[dict[str, str], list[_PlannedSplit]]] = {}
        for split in table.new_read_builder().new_scan()._planned():
            spec = _spec(table, split.partition.to_dict())
            name = ",".join(f"{key}={value}" for key, value in spec.items())
            by_name.setdefault(name, (spec, []))[1].append(split)
        pattern = ".*".join(map(re.escape, (partition_name_pattern or "*").split("*")))
        wanted = {
            name: _partition(spec, splits)
            for name, (spec, splits) in by_name.items()
            if re.fullmatch(pattern, name, re.DOTALL)
        }
        return _page(wanted, max_results, page_token)

    def drop_partitions(
        self, identifier: str | Identifier, partitions: Sequence[Mapping[str, Any]]
    ) -> None:
        if not partitions:
            raise InvalidInputError("the list of partitions to drop is empty")
        table = self._data_table(identifier)
        Table(table._handle).truncate(_to_drop(table, partitions))


def _spec(table: FileStoreTable, values: Mapping[str, Any]) -> dict[str, str]:
    return {key: _null_name(table) if v is None else str(v) for key, v in values.items()}


def _partition(spec: dict[str, str], splits: Sequence[_PlannedSplit]) -> Partition:
    files = [file for split in splits for file in split.files]
    return Partition(
        spec=spec,
        record_count=sum(file.row_count for file in files),
        file_size_in_bytes=sum(file.file_size for file in files),
        file_count=len(files),
        last_file_creation_time=max(file.created_millis or 0 for file in files),
        total_buckets=len({split.bucket for split in splits}),
    )


def _page(
    by_name: Mapping[str, _Element], size: int | None, after: str | None
) -> PagedList[_Element]:
    """A page's token is its last name, so entries that come or go meanwhile shift no other."""
    names = sorted(by_name)
    rest = names if after is None else names[bisect.bisect_right(names, after) :]
    page = rest[:size] if size and size > 0 else rest
    return PagedList([by_name[name] for name in page], page[-1] if page != rest else None)
