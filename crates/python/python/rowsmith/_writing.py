"""What a native writer is told when it is made."""

from __future__ import annotations

import dataclasses

import pyarrow as pa


@dataclasses.dataclass(frozen=True)
class Writing:
    user: str | None = None
    overwrites: bool = False
    real_buckets: bool = False
    bucket_plan: pa.RecordBatch | None = None
    restore: int | None = None
