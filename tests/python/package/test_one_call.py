import pickle
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from manual import run_examples

import rowsmith
from rowsmith.schema.data_types import AtomicType


def labels(table):
    return table.scan("label").to_arrow()["label"].to_pylist()


def test_the_main_job(table, executor):
    updated = table.update({"_ROW_ID": [1], "label": ["dog"]})
    assert (updated.rows, updated.snapshot, updated.executor) == (1, 2, executor)
    assert updated.bytes_written > 0
    assert table.delete([2]).rows == 1
    assert table.append(pa.record_batch({"id": [3]})).snapshot == 4

    assert labels(table) == ["cat", "dog", None]
    assert table.take([3, 0], ["_ROW_ID", "id"]).to_pydict() == {"_ROW_ID": [3, 0], "id": [3, 0]}
    assert table.scan("id", where="label = 'dgo'", snapshot=1).to_arrow().to_pylist() == [{"id": 1}]
    assert [each.operation for each in table.history()] == ["WRITE", "DELETE", "UPDATE", "WRITE"]
    assert table.info()["rows"] == 3


def test_overwrite_truncate_and_alter(path):
    assert rowsmith.write(
        path, {"p": [1, 2, 3], "label": ["a", "b", "c"]}, partition_by="p"
    ).created
    table = rowsmith.open(path)
    table.append({"p": [1], "label": ["x"]}, overwrite=True)
    table.append(table.schema.empty_table(), overwrite={"p": 2})
    table.alter(rowsmith.SchemaChange.add_column("n", AtomicType("INT")))
    assert (labels(table), table.schema.names) == (["c", "x"], ["p", "label", "n"])
    table.truncate([{"p": 3}])
    assert labels(table) == ["x"]


def test_a_scan_is_an_arrow_stream_that_can_be_read_again_or_written(table, warehouse):
    scan = table.scan(limit=2)
    expected = pa.table({"id": [0, 1], "label": ["cat", "dgo"]})
    assert pa.table(scan) == scan.to_reader().read_all() == scan.to_arrow() == expected
    for number, source in enumerate([scan, scan.to_reader(), iter(scan)]):
        rowsmith.write(warehouse / f"db.db/copy{number}", source)
        assert rowsmith.open(warehouse / f"db.db/copy{number}").scan().to_arrow() == expected


@pytest.mark.parametrize(
    "ids", [[1], range(1, 2), iter([1]), {1}, pa.chunked_array([[], [1]], pa.uint8())]
)
def test_row_ids_come_in_any_container(path, ids):
    rowsmith.write(path, {"label": ["a", "b"]})
    assert rowsmith.open(path).take(ids).to_pylist() == [{"label": "b"}]


@pytest.mark.parametrize("ids", [[1.5], [None], [True, False], [2**64], ["one"], [9]])
def test_bad_row_ids_delete_nothing(table, ids):
    with pytest.raises(rowsmith.InvalidInputError, match="row id"):
        table.delete(ids)
    assert len(table.history()) == 1


def test_errors_have_a_kind_a_builtin_type_and_a_place(table, warehouse):
    with pytest.raises(ValueError, match=r"7\.9") as caught:
        table.update({"_ROW_ID": [0, 1], "id": [7.0, 7.9]})
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.column, copy.row) == (
        rowsmith.InvalidInputError,
        str(caught.value),
        "id",
        1,
    )
    with pytest.raises(rowsmith.NotFoundError, match="no Paimon table"):
        rowsmith.open(warehouse / "db.db/absent")
    with pytest.raises(TypeError, match="not int"):
        table.append(7)
    with pytest.raises(rowsmith.NotFoundError, match=r"rows\.csv"):
        table.append("rows.csv")


def test_an_error_of_the_input_keeps_its_type_and_leaves_nothing(table, path):
    def batches():
        yield pa.record_batch({"id": [9]})
        raise ZeroDivisionError

    before = sorted(path.rglob("*"))
    for source in [
        batches(),
        pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64()}), batches()),
    ]:
        with pytest.raises(ZeroDivisionError):
            rowsmith.open(path, options={"target-file-row-num": 1}, executor="fallback").append(
                source
            )
    assert sorted(path.rglob("*")) == before


def test_progress_is_reported(table, capsys):
    seen = []
    table.append({"id": range(10)}, progress=lambda rows, written: seen.append((rows, written > 0)))
    assert seen[-1] == (10, True)
    table.scan().to_arrow(progress=True)
    assert "13 rows" in capsys.readouterr().err


def test_a_table_pickles_with_its_options(table, executor):
    assert pickle.loads(pickle.dumps(table)).scan().executor == executor


def test_the_command_is_included(table):
    command = [
        Path(sys.executable).with_name("rowsmith"),
        "scan",
        table.location,
        "--format",
        "csv",
    ]
    assert subprocess.check_output(command, text=True) == "id,label\n0,cat\n1,dgo\n2,spam\n"


def test_the_package_does_not_import_pypaimon():
    subprocess.check_call(
        [sys.executable, "-c", "import rowsmith, sys; assert 'pypaimon' not in sys.modules"]
    )


def test_a_scan_does_not_import_pandas(path):
    rowsmith.write(path, {"id": [1]})
    script = """import rowsmith, sys
scan = rowsmith.open(sys.argv[1]).scan()
assert scan.to_arrow().num_rows == len(list(scan)) == 1
assert "pandas" not in sys.modules"""
    subprocess.check_call([sys.executable, "-c", script, path])


@pytest.mark.parametrize(
    "page",
    ["../README", "python", "migrating", "changes", "cloning", "buckets", "indexes", "maintenance"],
)
def test_the_examples_in_the_docs_run(page, warehouse):
    run_examples(f"docs/{page}.md", warehouse)


def test_write_is_both_a_function_and_a_package(path):
    import rowsmith.write.table_write as module

    assert rowsmith.write.table_write.BatchTableWrite is module.BatchTableWrite
    assert rowsmith.write(path, {"id": [1]}).rows == 1


def test_every_reading_of_a_scan_gives_the_rows_of_its_snapshot(table):
    whole, later = table.scan(), table.scan(after=1)
    table.append({"id": [3]})
    for _ in range(2):
        assert (len(whole.to_arrow()), len(later.to_arrow()), later.snapshot) == (3, 0, 1)


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.delete("12"),
        lambda table: table.delete(keys={"label": "cat"}),
        lambda table: table.append({"label": "cat"}),
        lambda table: table.append([{"label": "cat"}, {"id": 1}]),
        lambda table: table.append({"id": [1]}, overwrite=[{"id": 1}]),
        lambda table: table.update(set={"label": object()}, where="true"),
        lambda table: table.update(set={"label": rowsmith.lit("dog")}, where="true"),
    ],
)
def test_a_value_of_the_wrong_shape_changes_nothing(table, change):
    with pytest.raises(rowsmith.InvalidInputError):
        change(table)
    assert len(table.history()) == 1


def test_a_merge_from_an_earlier_version_reads_that_version(table, path):
    earlier = rowsmith.open(path, options={"scan.snapshot-id": 1})
    table.update({"_ROW_ID": [0], "label": ["lost"]})
    table.merge(earlier, on="_ROW_ID", when_matched=[rowsmith.WhenMatched.update("*")])
    assert table.take([0])["label"].to_pylist() == ["cat"]


def test_a_callback_that_fails_after_the_commit_does_not_hide_it(table, monkeypatch):
    def fail_once_committed(rows, written):
        assert len(table.history()) == 1

    unraised = []
    monkeypatch.setattr(sys, "unraisablehook", unraised.append)
    assert table.append({"id": [3]}, progress=fail_once_committed).snapshot == 2
    assert len(unraised) == 1


def test_write_pickles():
    assert pickle.loads(pickle.dumps(rowsmith.write)) is rowsmith.write
