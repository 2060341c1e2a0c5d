"""What a plan would read."""

from __future__ import annotations

import collections
import dataclasses
import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from rowsmith.table.bucket_mode import BucketMode

if TYPE_CHECKING:
    from rowsmith.read.plan import _PlannedSplit
    from rowsmith.read.read_builder import ReadBuilder

_SIGNS = {
    "Equal": "=",
    "NotEqual": "!=",
    "Less": "<",
    "AtMost": "<=",
    "Greater": ">",
    "AtLeast": ">=",
}


@dataclasses.dataclass
class PruningStat:
    """How many files there are before and after a step."""

    before: int
    after: int

    @property
    def pruned(self) -> int:
        return self.before - self.after

    def format(self) -> str:
        return f"{self.before} -> {self.after}  (pruned {self.pruned})"


@dataclasses.dataclass(kw_only=True)
class ExplainSplitInfo:
    partition: dict[str, Any]
    bucket: int
    file_count: int
    row_count: int
    merged_row_count: int | None
    file_size: int
    raw_convertible: bool
    has_deletion_vectors: bool
    level_histogram: dict[int, int]
    deletion_file_count: int
    file_paths: list[str]


@dataclasses.dataclass(kw_only=True)
class ExplainResult:
    """A file counts as pruned with its partition or bucket if no file of that is left to read."""

    table_identifier: str
    is_primary_key_table: bool
    bucket_mode: str
    deletion_vectors_enabled: bool
    data_evolution_enabled: bool
    snapshot_id: int | None
    schema_id: int | None
    predicate: str | None
    projection: list[str] | None
    limit: int | None
    partition_pruning: PruningStat | None
    bucket_pruning: PruningStat | None
    file_skipping: PruningStat | None
    file_count: int
    total_file_size: int
    estimated_row_count: int
    estimated_merged_row_count: int | None
    deletion_file_count: int
    level_histogram: dict[int, int]
    split_count: int
    splits_raw_convertible: int
    splits_with_deletion_vectors: int
    splits_all_above_l0: int
    splits: list[ExplainSplitInfo] | None
    """Only if `verbose` was asked for."""

    def __str__(self) -> str:
        lines = []
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None and field.name != "splits":
                text = value.format() if isinstance(value, PruningStat) else value
                lines.append(f"{field.name.replace('_', ' '):30}{text}")
        for number, split in enumerate(self.splits or ()):
            lines.append(f"split {number}: partition {split.partition}, bucket {split.bucket}")
            lines += [f"  {path}" for path in split.file_paths]
        return "\n".join(lines)


def _explain(builder: ReadBuilder, verbose: bool) -> ExplainResult:
    table = builder.table
    scan = builder.new_scan()
    whole = scan._whole()
    scanned = None if whole is None else whole.snapshot_id
    planned = scan._divided(whole)
    splits = [_describe(split) for split in planned]
    filters = builder._query()["filters"]
    steps: Sequence[PruningStat | None] = [None] * 3
    if filters:
        steps = _pruning(table.new_read_builder().new_scan()._divided(whole), planned)
    merged = [split.merged_row_count for split in splits]
    levels = sum(
        (collections.Counter(s.level_histogram) for s in splits), collections.Counter[int]()
    )
    return ExplainResult(
        table_identifier=table.identifier.get_full_name(),
        is_primary_key_table=bool(table.primary_keys),
        bucket_mode=table.bucket_mode().name,
        deletion_vectors_enabled=table.options.deletion_vectors_enabled(),
        data_evolution_enabled=table.options.data_evolution_enabled(),
        snapshot_id=planned[0]._files.snapshot if planned else scanned,
        schema_id=table.table_schema.id,
        predicate=" AND ".join(map(_spelled, filters)) or None,
        projection=builder._projection,
        limit=builder._limit,
        partition_pruning=steps[0] if table.partition_keys else None,
        bucket_pruning=None if table.bucket_mode() == BucketMode.BUCKET_UNAWARE else steps[1],
        file_skipping=steps[2],
        file_count=sum(split.file_count for split in splits),
        total_file_size=sum(split.file_size for split in splits),
        estimated_row_count=sum(split.row_count for split in splits),
        estimated_merged_row_count=None if None in merged else sum(filter(None, merged)),
        deletion_file_count=sum(split.deletion_file_count for split in splits),
        level_histogram=dict(levels),
        split_count=len(splits),
        splits_raw_convertible=sum(split.raw_convertible for split in splits),
        splits_with_deletion_vectors=sum(split.has_deletion_vectors for split in splits),
        splits_all_above_l0=sum(0 not in split.level_histogram for split in splits),
        splits=splits if verbose else None,
    )


def _describe(split: _PlannedSplit) -> ExplainSplitInfo:
    files = split.files
    vectors = len(split._deletion_vectors())
    return ExplainSplitInfo(
        partition=split.partition.to_dict(),
        bucket=split.bucket,
        file_count=len(files),
        row_count=split.row_count,
        merged_row_count=split.merged_row_count(),
        file_size=split.file_size,
        raw_convertible=split.raw_convertible,
        has_deletion_vectors=vectors > 0,
        level_histogram=dict(collections.Counter(file.level for file in files)),
        deletion_file_count=vectors,
        file_paths=[file.file_path for file in files],
    )


def _pruning(every: Sequence[_PlannedSplit], kept: Sequence[_PlannedSplit]) -> list[PruningStat]:
    """What is left of `every` split's files by partition, then by bucket, then by file."""

    def files_sharing(place: Callable[[_PlannedSplit], object]) -> int:
        places = set(map(place, kept))
        return sum(len(split.files) for split in every if place(split) in places)

    total = sum(len(split.files) for split in every)
    in_partitions = files_sharing(lambda split: split._shared("partition"))
    in_buckets = files_sharing(lambda split: (split._shared("partition"), split.bucket))
    left = sum(len(split.files) for split in kept)
    return [
        PruningStat(total, in_partitions),
        PruningStat(in_partitions, in_buckets),
        PruningStat(in_buckets, left),
    ]


def _spelled(expression: Any) -> str:
    """A condition of a `PredicateBuilder`, for a person to read."""
    ((operator, operand),) = expression.items()
    if operator == "Column":
        return str(operand)
    if operator == "Compare":
        return f"{_spelled(operand[0])} {_SIGNS[operand[1]]} {_constant(operand[2]['Literal'])}"
    if operator == "In":
        return f"{_spelled(operand[0])} IN ({', '.join(map(_constant, operand[1]))})"
    if operator == "Like":
        return f"{_spelled(operand[0])} LIKE {operand[1]!r}"
    if operator == "IsNull":
        return f"{_spelled(operand)} IS NULL"
    if operator == "Not":
        return f"NOT ({_spelled(operand)})"
    return f" {operator.upper()} ".join(f"({_spelled(each)})" for each in operand)


def _constant(literal: Any) -> str:
    if not isinstance(literal, dict):
        return "NULL"
    ((variant, value),) = literal.items()
    return repr(value) if variant == "Text" else json.dumps(value).strip('"')
