"""Workers that die or fail, tables that move on, and grants."""

import os
import pickle
import signal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from manual import run_examples
from servers import HIDDEN_ROW

import rowsmith
from rowsmith import WhenMatched
from rowsmith.catalog.catalog_exception import TableNoPermissionException

ROWS = pa.table({"id": range(60), "n": [0] * 60})
SMALL_GROUPS = {"target-file-row-num": "10"}


@pytest.fixture
def table(path):
    rowsmith.write(path, ROWS, options=SMALL_GROUPS)
    return rowsmith.open(path)


def column(table, name):
    return table.scan(["id", name]).to_arrow().sort_by("id")[name].to_pylist()


def plus_one_after(upset, mark):
    """A function that adds 1 to `n`. The first call that has row 25 runs `upset` before."""

    def function(rows):
        if 25 in rows["_ROW_ID"].to_pylist() and not mark.exists():
            mark.touch()
            upset()
        return pc.add(rows["n"], 1)

    return function


def merge_with_itself(on_ray, options, function, **more):
    clause = [WhenMatched.update({"n": function})]
    how = {"on": ["_ROW_ID"], "when_matched": clause, "read_columns": ["n"], **more}
    return on_ray.merge_into("db.t", "db.t", options, **how)


def test_a_killed_worker_neither_doubles_nor_drops_rows(on_ray, catalog, table, tmp_path):
    mark = tmp_path / "killed"
    function = plus_one_after(lambda: os.kill(os.getpid(), signal.SIGKILL), mark)
    assert merge_with_itself(on_ray, catalog, function)["num_matched"] == 60
    assert mark.exists()
    assert (column(table, "n"), len(table.history())) == ([1] * 60, 2)


def test_a_class_is_set_up_once_per_worker_and_survives_a_kill(on_ray, catalog, table, tmp_path):
    function = plus_one_after(lambda: os.kill(os.getpid(), signal.SIGKILL), tmp_path / "killed")

    class Model:
        def __init__(self, folder):
            (folder / f"made-{os.getpid()}").touch(exist_ok=False)

        def __call__(self, rows):
            return function(rows)

    how = {"fn_constructor_kwargs": {"folder": tmp_path}, "concurrency": 1, "read_columns": "n"}
    assert on_ray.backfill("db.t", "m", Model, catalog, rows_per_commit=20, **how).rows == 60
    assert (column(table, "m"), len(list(tmp_path.glob("made-*")))) == ([1] * 60, 2)


@pytest.mark.parametrize("job", ["merge", "backfill"])
def test_a_compaction_in_mid_job_loses_nothing(on_ray, catalog, table, tmp_path, job):
    compactor = rowsmith.open(table.location, options={"target-file-row-num": "30"})

    def upset():
        compactor.delete([7])
        assert compactor.compact(min_files=2).files_removed >= 6

    function = plus_one_after(upset, tmp_path / "compacted")
    if job == "merge":
        merge_with_itself(on_ray, catalog, function)
    else:
        on_ray.backfill("db.t", "n", function, catalog, read_columns="n")
    assert "COMPACT" in [snapshot.commit_kind for snapshot in table.history()]
    assert column(table, "n") == [1] * 59


def test_a_task_without_changes_guards_what_it_read(on_ray, catalog, table, path, tmp_path):
    mark = tmp_path / "mark"

    def doubled_after_the_first_group(rows):
        if 55 in rows["_ROW_ID"].to_pylist() and not mark.exists():
            mark.touch()
            rowsmith.open(path).update({"_ROW_ID": [55], "n": [7]})
        return pc.if_else(pc.less(rows["_ROW_ID"], 10), 1, pc.multiply(rows["n"], 2))

    merge_with_itself(on_ray, catalog, doubled_after_the_first_group, num_partitions=6)
    assert column(table, "n") == [1] * 10 + [0] * 45 + [14] + [0] * 4


def test_starting_over_is_bounded_by_the_tables_own_limit(on_ray, catalog, table, path, tmp_path):
    def overtaken_six_times(rows):
        attempts = len(list(tmp_path.glob("attempt-*")))
        if attempts < 6 and 0 in rows["_ROW_ID"].to_pylist():
            (tmp_path / f"attempt-{attempts}").touch()
            rowsmith.open(path).update({"_ROW_ID": [0], "n": [100 + attempts]})
        return pc.add(rows["n"], 1)

    once = catalog | {"commit.max-retries": "0"}
    with pytest.raises(rowsmith.LogicalConflictError):
        merge_with_itself(on_ray, once, overtaken_six_times, num_partitions=1)
    assert len(list(tmp_path.glob("attempt-*"))) == 1
    merge_with_itself(on_ray, catalog, overtaken_six_times, num_partitions=1)
    assert column(table, "n") == [106] + [1] * 59
    assert table.history(1)[0].changes["updated"] == 60


def test_a_backfill_stops_where_it_would_change_a_row_twice(on_ray, catalog, table, path, tmp_path):
    def renumber():
        rowsmith.open(path).delete([0])
        rowsmith.open(path).compact(materialize_deletions=True)

    def function(rows):
        if 55 in rows["_ROW_ID"].to_pylist() and not (tmp_path / "mark").exists():
            (tmp_path / "mark").touch()
            renumber()
        return pc.add(rows["n"], 1)

    how = {"read_columns": "n", "rows_per_commit": 10, "concurrency": 1}
    with pytest.raises(rowsmith.InvalidInputError, match="finished rows got new row ids"):
        on_ray.backfill("db.t", "n", function, catalog, **how)
    assert max(column(table, "n")) == 1


def test_one_commit_by_another_costs_a_backfill_one_retry(on_ray, catalog, table, path, tmp_path):
    def function(rows):
        if not (tmp_path / "mark").exists():
            (tmp_path / "mark").touch()
            rowsmith.open(path).update(set={"id": rowsmith.sql("id + 100")})
        return rows["id"]

    how = {"read_columns": "id", "rows_per_commit": 10, "concurrency": 1}
    on_ray.backfill("db.t", "n", function, catalog | {"commit.max-retries": "1"}, **how)
    assert column(table, "n") == list(range(100, 160))


def test_a_conflict_has_its_type_and_fields(ray, on_ray, catalog, table):
    def after_an_overwrite(rows):
        table.append(ROWS, overwrite=True)
        return rows

    fixes = ray.data.from_arrow(pa.table({"_ROW_ID": [25], "n": [1]}))
    lazy = fixes.map_batches(after_an_overwrite, batch_format="pyarrow")
    with pytest.raises(rowsmith.ConflictError) as raised:
        on_ray.update_by_row_id("db.t", lazy, catalog, update_cols=["n"])
    plan = table.plan()
    table.append(ROWS, overwrite=True)
    with pytest.raises(rowsmith.ConflictError) as locally:
        table.with_plan(plan).update({"_ROW_ID": [85], "n": [1]})
    restored = pickle.loads(pickle.dumps(raised.value))
    assert (type(restored), vars(restored)) == (type(locally.value), vars(raised.value))
    assert column(table, "n") == [0] * 60


def test_a_failed_task_commits_nothing_and_keeps_the_finished(on_ray, catalog, table, tmp_path):
    function = plus_one_after(lambda: 1 / 0, tmp_path / "failed")
    with pytest.raises(on_ray.TaskFailedError, match="division by zero") as raised:
        merge_with_itself(on_ray, catalog, function, concurrency=1, num_partitions=6)
    assert len(table.history()) == 1
    builder = rowsmith.CatalogFactory.create(catalog).get_table("db.t").new_batch_write_builder()
    builder.new_commit().commit(raised.value.messages)
    assert column(table, "n") == [1] * 20 + [0] * 40


def test_a_backfill_goes_on_where_it_failed(on_ray, catalog, table, tmp_path):
    function = plus_one_after(lambda: 1 / 0, tmp_path / "failed")
    how = {"read_columns": "n", "job": "count", "rows_per_commit": 10, "concurrency": 1}
    with pytest.raises(on_ray.TaskFailedError):
        on_ray.backfill("db.t", "n", function, catalog, **how)
    finished = sum(column(table, "n"))
    assert 0 < finished == 60 - on_ray.backfill("db.t", "n", function, catalog, **how).rows
    assert column(table, "n") == [1] * 60


def test_workers_keep_the_captured_view(on_ray, catalog, table, path):
    dataset = on_ray.read_paimon("db.t", catalog)
    table.delete([3])
    hidden = [(path / name, path / f"{name}-hidden") for name in ("snapshot", "manifest")]
    for folder, elsewhere in hidden:
        folder.rename(elsewhere)
    assert sorted(row["id"] for row in dataset.take_all()) == list(range(60))
    for folder, elsewhere in hidden:
        elsewhere.rename(folder)


def test_a_refusal_keeps_its_type_from_the_driver_and_from_a_worker(ray, on_ray, rest):
    rowsmith.CatalogFactory.create(rest.options).create_database("db", False)
    rowsmith.write("db.t", ROWS, options=rest.options | {"query-auth.enabled": "true"})
    fixes = pa.table({"_ROW_ID": [25], "n": [1]})

    def after_losing_the_grant(rows):
        rest.script(grant=False)
        rest.log()
        return rows

    lazy = ray.data.from_arrow(fixes).map_batches(after_losing_the_grant, batch_format="pyarrow")
    with pytest.raises(TableNoPermissionException):
        on_ray.update_by_row_id("db.t", lazy, rest.options, update_cols=["n"])
    assert sum(request["target"].endswith("/auth") for request in rest.log()) == 1

    rest.script(grant=HIDDEN_ROW)
    with pytest.raises(TableNoPermissionException):
        on_ray.update_by_row_id("db.t", fixes, rest.options, update_cols=["n"])
    assert on_ray.read_paimon("db.t", rest.options).min("id") == 1


def test_the_embedding_pipeline_in_the_docs_runs(ray, warehouse):
    run_examples("docs/ray.md", warehouse)
