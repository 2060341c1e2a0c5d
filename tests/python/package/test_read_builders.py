"""Shards, slices, nested columns and the other ways in which PyPaimon's builders read."""

import asyncio
import pickle
import sys
import types
from collections.abc import Iterable

import pyarrow as pa
import pytest
from either_package import opened, read
from kinds import KINDS, table_of

import rowsmith
from rowsmith.common.options.core_options import CoreOptions
from rowsmith.utils.range import Range


def ids(builder, scan=None):
    return read(builder, scan)["id"].to_pylist()


def twenty(kind, path):
    """The ids 0 to 19, in two partitions with two files each."""
    table = table_of(kind, path, {"id": range(6), "p": [0] * 6}, ["p"])
    for start, end, partition in [(6, 10, 0), (10, 17, 1), (17, 20, 1)]:
        table.append({"id": range(start, end), "p": [partition] * (end - start)})
    return table


@pytest.mark.parametrize("kind", KINDS)
def test_shards_give_each_row_once_under_deletes_and_a_filter(kind, path, warehouse):
    twenty(kind, path).delete(where="id IN (2, 11)")
    builder = opened("rowsmith", warehouse).new_read_builder()
    builder.with_filter(builder.new_predicate_builder().not_equal("id", 7))
    for count in [3, 25]:
        plans = [builder.new_scan().with_shard(index, count).plan() for index in range(count)]
        splits = pickle.loads(pickle.dumps([split for plan in plans for split in plan.splits()]))
        found = builder.new_read().to_arrow(splits)["id"].to_pylist()
        assert sorted(found) == [n for n in range(20) if n not in (2, 7, 11)]
    assert builder.with_limit(9).new_read().to_arrow(splits).num_rows == 9


@pytest.mark.parametrize("kind", ["row ids", "append"])
def test_shards_and_slices_are_runs_of_rows(kind, path, warehouse):
    twenty(kind, path)
    builder = opened("rowsmith", warehouse).new_read_builder()
    shards = [ids(builder, builder.new_scan().with_shard(index, 3)) for index in range(3)]
    assert shards == [list(range(7)), list(range(7, 14)), list(range(14, 20))]
    assert ids(builder, builder.new_scan().with_slice(5, 12)) == list(range(5, 12))
    assert ids(builder, builder.new_scan().with_slice(20, 30)) == []
    with pytest.raises(rowsmith.InvalidInputError, match="either a shard or a slice"):
        builder.new_scan().with_shard(0, 2).with_slice(0, 1)


def test_ranges_of_row_ids_plan_just_their_files(path, warehouse):
    twenty("row ids", path)
    builder = opened("rowsmith", warehouse).new_read_builder()
    scan = builder.new_scan().with_row_ranges(
        [Range(18, 40), Range(1, 2), Range(2, 3), Range(5, 5)]
    )
    assert ids(builder, scan) == [1, 2, 3, 5, 18, 19]
    splits = scan.plan().splits()
    assert [[file.first_row_id for file in split.files] for split in splits] == [[0], [17]]
    assert [(split.partition.to_dict(), split.row_count) for split in splits] == [
        ({"p": 0}, 4),
        ({"p": 1}, 2),
    ]
    assert ids(builder, scan.with_shard(1, 2)) == [5, 18, 19]
    assert ids(builder, builder.new_scan().with_row_ranges([])) == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_field_of_a_row_becomes_a_column(kind, path, warehouse):
    info = [{"name": "a", "at": {"x": 1}}, None]
    table_of(kind, path, {"id": [1, 2], "info": info, "info_name": ["own", "own"]})
    builder = opened("rowsmith", warehouse).new_read_builder()
    builder.with_projection(["info_name", "info.name", "id", "info.at.x"])
    assert read(builder).sort_by("id").to_pydict() == {
        "info_name": ["own", "own"],
        "info_name__0": ["a", None],
        "id": [1, 2],
        "info_at_x": [1, None],
    }
    with pytest.raises(rowsmith.InvalidInputError, match=r"no column `info\.age`"):
        builder.with_projection(["info.age"]).new_read()


@pytest.mark.parametrize("options", [None, {"bucket": 1}, {"deletion-vectors.enabled": True}])
def test_an_incremental_read_gives_what_the_commits_of_its_time_wrote(options, path, warehouse):
    key = () if options is None else "id"
    for rows in [[(1, "a"), (2, "a")], [(2, "b"), (3, "b")], [(3, "c")], [(4, "d")]]:
        rows = [{"id": number, "v": value} for number, value in rows]
        rowsmith.write(path, rows, primary_key=key, options=options)
    table = opened("rowsmith", warehouse)
    writes = [s for s in table.snapshot_manager().list_snapshots() if s.commit_kind == "APPEND"]
    times = f"{writes[0].time_millis},{writes[2].time_millis}"
    between = table.copy({CoreOptions.INCREMENTAL_BETWEEN_TIMESTAMP: times})
    builder = between.new_read_builder()
    builder.with_filter(builder.new_predicate_builder().equal("v", "b"))
    assert sorted(ids(builder)) == ([2, 3] if options is None else [2])
    assert sorted({*ids(between.new_read_builder())}) == [2, 3]
    assert ids(table.copy({"incremental-between-timestamp": "1,2"}).new_read_builder()) == []
    with pytest.raises(rowsmith.UnsupportedError, match="a stream takes no"):
        between.new_stream_read_builder().new_streaming_scan()


def test_readers_of_a_stream_share_its_buckets(path, warehouse):
    twenty("keys", path)
    parts = []
    for bucket in [0, 1]:
        builder = opened("rowsmith", warehouse).new_stream_read_builder().with_buckets([bucket])
        splits = builder.new_streaming_scan().plan().splits()
        assert {split.bucket for split in splits} == {bucket}
        parts += builder.new_read().to_arrow(splits)["id"].to_pylist()
    assert sorted(parts) == list(range(20))


def test_an_explanation_counts_the_files_that_a_filter_rules_out(path, warehouse):
    twenty("row ids", path)
    builder = opened("rowsmith", warehouse).new_read_builder()
    tests = builder.new_predicate_builder()
    builder.with_filter(tests.and_predicates([tests.equal("p", 1), tests.is_in("id", [18])]))
    plan = builder.explain(verbose=True)
    assert plan.predicate == "(p = 1) AND (id IN (18))"
    assert (plan.partition_pruning.format(), plan.file_skipping.after) == ("4 -> 2  (pruned 2)", 1)
    assert (plan.snapshot_id, plan.estimated_merged_row_count) == (4, 3)
    assert plan.splits[0].file_paths[0] in str(plan)


def test_the_workers_of_a_loader_share_the_splits(path, warehouse, monkeypatch):
    """With a stand-in for the two names of PyTorch that matter."""

    class IterableDataset(Iterable):
        pass

    torch = types.SimpleNamespace(IterableDataset=IterableDataset, get_worker_info=lambda: None)
    monkeypatch.setitem(sys.modules, "torch.utils.data", torch)
    twenty("row ids", path)
    builder = opened("rowsmith", warehouse).new_read_builder().with_projection(["id"])
    reader, splits = builder.new_read(), builder.new_scan().plan().splits()
    assert (len(reader.to_torch(splits)), reader.to_torch(splits)[-1]) == (20, {"id": 19})
    batches = reader.to_torch(splits, True, batch_format="pyarrow", batch_size=8)
    assert [batch.num_rows for batch in batches] == [8, 8, 4]
    rows = pickle.loads(pickle.dumps(reader.to_torch(splits, True, shuffle=True, seed=1)))
    assert isinstance(rows, IterableDataset)
    first = list(rows)
    rows.set_epoch(1)
    assert list(rows) != first
    parts = []
    for worker in range(3):
        torch.get_worker_info = lambda id=worker: types.SimpleNamespace(id=id, num_workers=3)
        parts += rows
    assert sorted(row["id"] for row in parts) == list(range(20))


def test_a_batch_search_gives_a_result_for_each_vector(path, warehouse):
    vectors = pa.array([[0, 0], [5, 5], [9, 9]], pa.list_(pa.float32(), 2))
    table_of("row ids", path, {"id": [0, 1, 2], "v": vectors})
    search = opened("rowsmith", warehouse).new_batch_vector_search_builder()
    search.with_vector_column("v").with_limit(1).with_query_vectors([[8, 8], [-1, -1]])
    assert [found.results() for found in search.execute_batch_local()] == [[2], [0]]


def test_a_batch_search_goes_by_the_latest_column_names(path, warehouse):
    vectors = pa.array([[1, 0], [0, 1]], pa.list_(pa.float32(), 2))
    table = table_of("row ids", path, {"v": vectors, "better": vectors[::-1]})
    opened("rowsmith", warehouse).create_global_index("better", "ivf-flat")
    table.alter(rowsmith.SchemaChange.rename_column("v", "old"))
    table.alter(rowsmith.SchemaChange.rename_column("better", "v"))
    indexed = opened("rowsmith", warehouse).copy({"global-index.search-mode": "fast"})
    search = indexed.new_batch_vector_search_builder()
    search.with_vector_column("v").with_limit(1).with_query_vectors([[1, 0]])
    assert [found.results() for found in search.execute_batch_local()] == [[1]]


def test_a_cancelled_wait_for_a_plan_loses_no_rows(path, warehouse):
    table = table_of("append", path, {"id": [1]})
    builder = opened("rowsmith", warehouse).new_stream_read_builder().with_consumer_id("c")

    async def cancelled(scan):
        # `run` waits for the thread that plans.
        waiting = asyncio.ensure_future(anext(scan.stream()))
        await asyncio.sleep(0)
        waiting.cancel()

    scan = builder.new_streaming_scan()
    asyncio.run(cancelled(scan))
    assert builder.new_read().to_arrow(scan.plan().splits())["id"].to_pylist() == [1]
    assert table.position("c") is None


def test_a_row_has_a_value_for_each_name_of_its_projection(path, warehouse):
    table_of("append", path, {"id": [1], "v": ["a"]})
    builder = opened("rowsmith", warehouse).new_read_builder().with_projection(["id", "id", "v"])
    (row,) = builder.new_read().to_iterator(builder.new_scan().plan().splits())
    assert row.values == [1, 1, "a"]
