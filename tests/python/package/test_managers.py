"""Snapshots, tags, branches, consumers and partitions through PyPaimon's managers and catalog."""

import datetime
import os

import pytest
from either_package import contents, opened
from kinds import KINDS, table_of

import rowsmith
from rowsmith.catalog import catalog_exception as raised
from rowsmith.common.identifier import Identifier
from rowsmith.consumer.consumer import Consumer


@pytest.fixture
def catalog(warehouse):
    return rowsmith.CatalogFactory.create({"warehouse": str(warehouse)})


@pytest.fixture
def grown(path, warehouse):
    """Snapshot n adds the id n."""
    table = table_of("row ids", path, {"id": [1]})
    table.append({"id": [2]})
    table.append({"id": [3]})
    return opened("rowsmith", warehouse)


def test_a_copy_reads_the_table_at_a_time_or_tag_with_its_columns_of_then(grown, path):
    snapshots = grown.snapshot_manager()
    assert [each.id for each in snapshots.list_snapshots()] == [1, 2, 3]
    assert snapshots.get_snapshot_by_id(4) is None
    second = snapshots.get_snapshot_by_id(2).time_millis
    grown.create_tag("first", 1)
    rowsmith.open(path).alter(rowsmith.SchemaChange.rename_column("id", "key"))
    for options, ids in [
        ({"scan.tag-name": "first"}, [1]),
        ({"scan.timestamp-millis": second}, [1, 2]),
    ]:
        assert grown.copy(options).field_names == ["id"]
        assert contents(grown.copy(options)) == {"id": ids}
    assert grown.copy({}).field_names == ["key"]
    with pytest.raises(rowsmith.NotFoundError, match=r"scan\.timestamp-millis"):
        grown.copy({"scan.timestamp-millis": 1})


def test_a_tag_keeps_its_rows_and_lifetime_through_a_replacement_and_a_renaming(
    grown, catalog, path
):
    catalog.create_tag("db.t", "a", 1)
    grown.replace_tag("a", 2, time_retained="36 h")
    grown.rename_tag("a", "b")
    rowsmith.open(path).truncate()
    rowsmith.open(path).expire(keep_at_least=1, keep_at_most=1)
    assert contents(grown.copy({"scan.tag-name": "b"})) == {"id": [1, 2]}
    assert grown.tag_manager().get("b").tag_time_retained == datetime.timedelta(hours=36)
    assert catalog.get_tag("db.t", "b").tag_time_retained == "PT36H"
    catalog.create_tag("db.t", "c")
    page = catalog.list_tags_paged("db.t", max_results=1)
    last = catalog.list_tags_paged("db.t", 1, page.next_page_token)
    assert (page.elements, last.elements, last.next_page_token) == (["b"], ["c"], None)
    with pytest.raises(raised.TagAlreadyExistException):
        grown.rename_tag("b", "c")
    with pytest.raises(raised.TagNotExistException):
        catalog.delete_tag("db.t", "a")


def test_a_rollback_commits_the_earlier_rows(grown):
    grown.create_tag("two", 2)
    grown.rollback_to(1)
    assert contents(grown) == {"id": [1]}
    grown.rollback_to("two")
    assert contents(grown) == {"id": [1, 2]}
    assert grown.snapshot_manager().get_latest_snapshot().id == 5


@pytest.mark.parametrize("kind", KINDS)
def test_a_fast_forward_gives_main_the_rows_of_a_branch_or_refuses(kind, catalog, path):
    table = table_of(kind, path, {"id": [1]})
    catalog.create_tag("db.t", "start")
    catalog.create_branch("db.t", "work", "start")
    catalog.rename_branch("db.t", "work", "draft")
    assert catalog.get_table("db.t$branch_draft").list_tags() == ["branched-draft", "start"]
    for added in [2, 3]:
        rowsmith.open(path, branch="draft").append({"id": [added]})
        catalog.fast_forward("db.t", "draft")
    assert contents(catalog.get_table("db.t")) == {"id": [1, 2, 3]}
    table.append({"id": [4]})
    with pytest.raises(rowsmith.UnsupportedError, match="would discard"):
        catalog.fast_forward("db.t", "draft")
    catalog.drop_branch("db.t", "draft")
    assert (catalog.list_branches("db.t"), list(table.tags())) == ([], ["start"])


def test_a_branch_without_a_tag_starts_empty(grown, catalog):
    catalog.create_branch("db.t", "blank")
    assert contents(catalog.get_table("db.t$branch_blank")) == {"id": []}
    assert contents(catalog.get_table(Identifier("db", "t", "MAIN"))) == {"id": [1, 2, 3]}
    for main in ["MAIN", "", None]:
        assert contents(grown.copy({"branch": "blank"}).copy({"branch": main}))["id"] == [1, 2, 3]
    with pytest.raises(rowsmith.RowsmithError):
        grown.copy({"branch": "blank$x"})
    with pytest.raises(rowsmith.UnsupportedError, match="would discard"):
        catalog.fast_forward("db.t", "blank")
    with pytest.raises(raised.BranchAlreadyExistException):
        catalog.create_branch("db.t", "blank")
    with pytest.raises(raised.BranchNotExistException):
        catalog.rename_branch("db.t", "nothing", "other")


def test_consumers_go_by_name_and_by_age(grown, path):
    consumers = grown.consumer_manager()
    for name, snapshot in [("old", 1), ("test-a", 2), ("test-b", 3), ("live", 4)]:
        consumers.reset_consumer(name, Consumer(snapshot))
    assert rowsmith.open(path).position("live") == 3
    os.utime(path / "consumer/consumer-old", (0, 0))
    consumers.expire(datetime.datetime.now() - datetime.timedelta(days=1))
    consumers.clear_consumers("test-", "test-b")
    assert consumers.consumers() == {"live": 4, "test-b": 3}
    assert (consumers.min_next_snapshot(), consumers.consumer("old")) == (3, None)


def test_listed_partitions_can_be_dropped(catalog, path):
    day = datetime.date(2026, 3, 1)
    rows = {"id": [1, 2, 3, 4], "day": [day, day, None, day], "n": [7, 7, 7, 80]}
    table_of("row ids", path, rows, ["day", "n"])
    listed = catalog.list_partitions_paged("db.t", partition_name_pattern="*n=7").elements
    assert [(each.spec["day"], each.record_count) for each in listed] == [
        ("2026-03-01", 2),
        ("__DEFAULT_PARTITION__", 1),
    ]
    catalog.drop_partitions("db.t", [each.spec for each in listed])
    assert contents(catalog.get_table("db.t"))["id"] == [4]


def test_a_partition_to_drop_needs_values_and_may_name_null(catalog, path):
    table_of("append", path, {"id": [1, 2], "p": ["a", None]}, ["p"])
    table = catalog.get_table("db.t")
    committer = table.new_batch_write_builder().new_commit()
    with pytest.raises(rowsmith.InvalidInputError, match="every row"):
        catalog.drop_partitions("db.t", [{"p": "a"}, {}])
    with pytest.raises(rowsmith.InvalidInputError, match="every row"):
        committer.truncate_partitions([{}])
    committer.truncate_partitions([{"p": "__DEFAULT_PARTITION__"}])
    assert contents(table)["id"] == [1]


def test_a_copy_reads_the_last_version_that_it_was_given(grown):
    grown.create_tag("first", 1)
    second = grown.copy({"scan.snapshot-id": 2})
    assert contents(second.copy({"scan.tag-name": "first"})) == {"id": [1]}
    assert contents(second.copy({"scan.timestamp-millis": None})) == {"id": [1, 2]}
    with pytest.raises(rowsmith.InvalidInputError, match="only one"):
        grown.copy({"scan.snapshot-id": 2, "scan.tag-name": "first"})


def test_the_snapshot_of_a_time_is_not_taken_to_another_branch(grown, catalog):
    catalog.create_branch("db.t", "blank")
    time = grown.snapshot_manager().get_snapshot_by_id(2).time_millis
    then = grown.copy({"scan.timestamp-millis": time}).copy({})
    with pytest.raises(rowsmith.InvalidInputError, match="to its branch first"):
        then.copy({"branch": "blank"})
    assert then.snapshot_manager().copy_with_branch("blank").list_snapshots() == []
    assert contents(then.copy({"scan.timestamp-millis": None})) == {"id": [1, 2, 3]}


def test_a_fast_forward_tells_a_branch_from_a_dropped_one_of_its_name(grown, catalog, path):
    catalog.create_tag("db.t", "start")
    catalog.create_branch("db.t", "work", "start")
    work = rowsmith.open(path, branch="work")
    for added in [4, 5, 6]:
        work.append({"id": [added]})
        work.expire(keep_at_least=1, keep_at_most=1)
        catalog.fast_forward("db.t", "work")
    catalog.drop_branch("db.t", "work")
    catalog.create_branch("db.t", "work", "start")
    work.append({"id": [7]})
    with pytest.raises(rowsmith.UnsupportedError, match="would discard"):
        catalog.fast_forward("db.t", "work")
    assert contents(grown) == {"id": [1, 2, 3, 4, 5, 6]}
