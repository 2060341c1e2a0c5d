"""A table's metadata as rows."""

import datetime
import json

import pytest
from either_package import opened, read
from kinds import KINDS, table_of
from manual import run_examples

import rowsmith

ROWS = {"id": [1, 2, 3], "day": ["a", "a", "b"], "score": [0.5, None, 2.0]}


@pytest.mark.parametrize("kind", KINDS)
def test_files_add_up_to_buckets_and_partitions(kind, path):
    table = table_of(kind, path, ROWS, ["day"])
    table.append({"id": [4], "day": ["b"], "score": [1.0]})
    files = table.system_table("files")
    assert sorted(files["file_path"].to_pylist()) == sorted(f["location"] for f in table.files())
    totals = [("record_count", "sum"), ("file_size_in_bytes", "sum"), ("file_path", "count")]
    for name, keys in [("partitions", ["partition"]), ("buckets", ["partition", "bucket"])]:
        listed = table.system_table(
            name, [*keys, "record_count", "file_size_in_bytes", "file_count"]
        )
        summed = files.group_by(keys).aggregate(totals).sort_by([(k, "ascending") for k in keys])
        assert list(listed.to_pydict().values()) == list(summed.to_pydict().values())
    first = table.system_table("partitions", ["partition", "record_count"], snapshot=1)
    assert first.to_pydict() == {"partition": ["day=a", "day=b"], "record_count": [2, 1]}


def test_statistics_go_by_the_present_names_of_columns(path):
    table = table_of("row ids", path, ROWS)
    table.alter(rowsmith.SchemaChange.rename_column("score", "mark"))
    table.delete(where="id = 1")
    (file,) = table.system_table("files").to_pylist()
    assert json.loads(file["null_value_counts"]) == {"id": 0, "day": 0, "mark": 1}
    assert json.loads(file["max_value_stats"]) == {"id": 3, "day": "b", "mark": 2.0}
    assert (file["partition"], file["min_key"], file["first_row_id"]) == (None, None, 0)
    assert table.system_table("partitions")["deleted_record_count"].to_pylist() == [1]
    schemas = table.system_table("schemas")["fields"].to_pylist()
    assert [json.loads(fields)[2]["name"] for fields in schemas] == ["score", "mark"]


def test_names_and_positions_are_listed(path, warehouse):
    table = table_of("row ids", path, ROWS)
    opened("rowsmith", warehouse).create_tag("brief", time_retained="90 min")
    table.save_position("reader", 1)
    table.create_branch("work")
    (tag,) = table.system_table("tags", where="time_retained IS NOT NULL").to_pylist()
    assert (tag["tag_name"], tag["record_count"], tag["time_retained"]) == ("brief", 3, "PT1H30M")
    consumers = table.system_table("consumers").to_pylist()
    assert consumers == [{"consumer_id": "reader", "next_snapshot_id": 2}]
    (branch,) = table.system_table("branches").to_pylist()
    assert branch["branch_name"] == "work"
    assert abs(branch["create_time"] - tag["commit_time"]) < datetime.timedelta(minutes=10)


def test_keys_that_another_writer_stored_are_not_shown(path):
    table = table_of("row ids", path, ROWS)
    file = path / "schema/schema-0"
    file.write_text(
        file.read_text().replace('"options": {', '"options": {"s3.secret-key": "hush",')
    )
    assert "hush" in file.read_text()
    assert "hush" not in str([table.system_table(n).to_pylist() for n in ["options", "schemas"]])


def test_a_catalog_gives_them_for_a_read_builder(path, warehouse):
    table = table_of("row ids", path, ROWS)
    table.create_branch("work")
    table.append(ROWS)
    builder = opened("rowsmith", warehouse, "db.t$snapshots").new_read_builder()
    builder.with_filter(builder.new_predicate_builder().greater_than("snapshot_id", 1))
    assert read(builder.with_projection(["total_record_count"])).to_pylist() == [
        {"total_record_count": 6}
    ]
    of_branch = opened("rowsmith", warehouse, "db.t$branch_work$snapshots")
    assert read(of_branch.new_read_builder())["snapshot_id"].to_pylist() == [1]
    with pytest.raises(NotImplementedError, match="read-only"):
        of_branch.new_batch_write_builder()
    with pytest.raises(rowsmith.NotFoundError, match=r"db.t\$nothing"):
        opened("rowsmith", warehouse, "db.t$nothing")
    with pytest.raises(rowsmith.InvalidInputError, match="describes all versions"):
        table.system_table("tags", snapshot=1)


def test_the_examples_of_their_page_run(warehouse):
    run_examples("docs/system-tables.md", warehouse)
