"""Files wherever data is taken."""

import logging
import os
import pickle
import signal
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from manual import run_examples
from workbooks import workbook

import rowsmith


@pytest.fixture
def save(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def labels(table):
    rows = table.scan().to_arrow().to_pydict()
    return dict(zip(rows["id"], rows["label"], strict=True))


def test_every_change_reads_text_in_the_tables_types(table, save):
    table.append(str(save("a.csv", "ID;Label\n3;1.50\n")))
    table.update(save("b.jsonl", '{"_ROW_ID": 1, "label": "dog"}\n'))
    table.upsert([save("c.csv", "id,label\n0,010\n"), save("d.tsv", "id\tlabel\n4\t7\n")], "id")
    table.merge(
        save("e.csv", "pet,op,name\n2,D,\n4,U,owl\n"),
        """MERGE INTO t USING s ON t.id = s.pet
        WHEN MATCHED AND s.op = 'D' THEN DELETE WHEN MATCHED THEN UPDATE SET label = s.name""",
    )
    assert labels(table) == {0: "010", 1: "dog", 3: "1.50", 4: "owl"}
    table.delete(keys=save("f.csv", "label\n1.50\n"))
    table.delete(rowsmith.read_files(save("g.txt", "0\n1\n")))
    assert labels(table) == {4: "owl"}
    table.append(save("h.csv", "id,label\n9,1E5\n"), overwrite=True)
    assert labels(table) == {9: "1E5"}


def test_a_primary_key_table_takes_files_with_row_kinds(path, save):
    rowsmith.write(path, save("a.csv", "id,label\n1,cat\n2,dgo\n"), primary_key="id")
    table = rowsmith.open(path)
    table.upsert(save("b.csv", "id,label\n2,007\n"))
    rowsmith.write(path, save("c.csv", "id,label,_VALUE_KIND\n1,,-D\n"))
    assert labels(table) == {2: "007"}


def test_read_files_settles_what_a_file_leaves_open(path, save):
    files = rowsmith.read_files(
        save("a.txt", 'x:y\nid:day:price:says\n1:01/02/2026:1.234:"hi\n2:NA:-:ho\nThe end\n'),
        delimiter=":",
        quoting=False,
        header_line=2,
        footer_lines=1,
        null=["NA", "-"],
        date_order="dmy",
        decimal="comma",
        types={"id": pa.int16(), "price": "DECIMAL(6, 1)"},
    )
    rowsmith.write(path, pickle.loads(pickle.dumps(files)))
    rowsmith.write(path, files, overwrite=True)
    rows = rowsmith.open(path).scan().to_arrow()
    assert rows.schema.types == [pa.int16(), pa.date32(), pa.decimal128(6, 1), pa.string()]
    assert [list(map(str, row.values())) for row in rows.to_pylist()] == [
        ["1", "2026-02-01", "1234.0", '"hi'],
        ["2", "None", "None", "ho"],
    ]


def test_messages_name_the_line_and_pythons_own_arguments(table, warehouse, save, caplog):
    other = warehouse / "db.db/other"
    with pytest.raises(rowsmith.InvalidInputError, match=r'read_files\(…, date_order="dmy"\)'):
        rowsmith.write(other, save("a.csv", "id,day\n1,01/02/2026\n"))
    with pytest.raises(rowsmith.InvalidInputError, match=r"b\.csv: line 4, column `id`"):
        table.upsert(save("b.csv", "id,label\n7,a\n\n1.5,b\n"), "id")
    with pytest.raises(rowsmith.InvalidInputError, match="no file is given"):
        table.append(rowsmith.read_files(warehouse.glob("*.absent")))
    with pytest.raises(rowsmith.InvalidInputError, match="ymd"):
        rowsmith.read_files("a.csv", date_order="ymd")
    assert len(table.history()) == 1

    rowsmith.write(other, save("c.csv", "id,delay\n1,5\n2,NA\n"))
    [(logger, level, note)] = caplog.record_tuples
    assert (logger, level) == ("rowsmith", logging.WARNING)
    assert 'line 3, column `delay`: "NA" makes the column text' in note and 'null="NA"' in note


def test_a_partitioned_export_of_pyarrow_loads_back(path, tmp_path):
    sites = ["n", "a/b=c%20 å", None, "007"]
    rows = pa.table({"id": range(4), "site": sites, "year": [2025, 2026, 2026, None]})
    pq.write_to_dataset(rows, tmp_path / "export", partition_cols=["site", "year"])
    for data in [tmp_path / "export", f"{tmp_path}/export/*/*/*.parquet"]:
        rowsmith.write(path, data, overwrite=True)
        assert rowsmith.open(path).scan().to_arrow().sort_by("id") == rows
    bare = rowsmith.read_files(tmp_path / "export/site=n", folder_columns=False)
    rowsmith.write(path, bare, overwrite=True)
    assert rowsmith.open(path).scan().to_arrow().to_pylist() == [
        {"id": 0, "site": None, "year": None}
    ]


def test_ctrl_c_stops_the_wait_for_a_pipe(table, tmp_path, ctrl_c):
    os.mkfifo(tmp_path / "pipe")
    has_stopped = threading.Event()

    def interrupt():
        with (tmp_path / "pipe").open("w"):
            os.kill(os.getpid(), signal.SIGINT)
            has_stopped.wait()

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        table.append(tmp_path / "pipe")
    has_stopped.set()
    assert len(table.history()) == 1


def test_the_examples_in_the_manual_run(warehouse):
    sheets = {"Notes": [["Checked by Ada"]], "Gates": [["Gates"], [], ["ID", "Gate"], [1, "009"]]}
    (warehouse / "checked.xlsx").write_bytes(workbook(sheets))
    run_examples("docs/files.md", warehouse)
