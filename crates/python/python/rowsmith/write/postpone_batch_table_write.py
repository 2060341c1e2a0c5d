"""Writes real buckets to a table with `bucket` = -2."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rowsmith._writing import Writing
from rowsmith.errors import InvalidInputError
from rowsmith.table.bucket_mode import BucketMode
from rowsmith.write.postpone_bucket import PostponeBucketPlan, PostponeBucketPlanner
from rowsmith.write.table_write import BatchTableWrite
from rowsmith.write.write_builder import BatchWriteBuilder

if TYPE_CHECKING:
    from rowsmith.table.file_store_table import FileStoreTable


class PostponeFixedBucketWriteBuilder(BatchWriteBuilder):
    """Without a plan, a partition that has no buckets yet gets as many as its input needs."""

    def __init__(self, table: FileStoreTable) -> None:
        if table.bucket_mode() != BucketMode.POSTPONE_MODE:
            raise InvalidInputError("planning buckets needs a table with `bucket` = -2")
        super().__init__(table)
        self._plan: PostponeBucketPlan | None = None

    def with_bucket_plan(self, bucket_plan: PostponeBucketPlan) -> PostponeFixedBucketWriteBuilder:
        """Makes several writers agree. The plan must have every partition that is written."""
        self._plan = bucket_plan
        return self

    def resolve_bucket_plan(self) -> PostponeBucketPlan:
        """The counts that a writer would start from: those given, or those that partitions have."""
        if self._plan is not None:
            return self._plan
        known: dict[Any, int] | None = None if self.static_partition is None else {}
        return PostponeBucketPlanner(self.table, known).current_plan()

    def new_write(self) -> PostponeFixedBucketBatchTableWrite:
        return PostponeFixedBucketBatchTableWrite(
            self.table, self.commit_user, self.static_partition, self._plan
        )


class PostponeFixedBucketBatchTableWrite(BatchTableWrite):
    def __init__(
        self,
        table: FileStoreTable,
        commit_user: str,
        static_partition: Mapping[str, Any] | None = None,
        bucket_plan: PostponeBucketPlan | None = None,
    ) -> None:
        self._counts = None if bucket_plan is None else bucket_plan.to_arrow(table)
        super().__init__(table, commit_user, static_partition)

    def write_arrow(self, table: Any, bucket: int | None = None) -> None:
        super().write_arrow(table, bucket)

    def _adjusted(self, writing: Writing) -> Writing:
        return dataclasses.replace(writing, real_buckets=True, bucket_plan=self._counts)
