"""Files that are packed, in another encoding, or saved as other programs do by default."""

import gzip
import json

import pandas
import pyarrow as pa
import pytest

import rowsmith

RECORDS = [{"id": 1, "name": 'café "}],\\'}, {"id": 2, "name": "a\nb"}]
CSV = pandas.DataFrame(RECORDS).to_csv(index=False)
JSON = json.dumps(RECORDS, indent=2, ensure_ascii=False)


def load(path, content, name="rows", **settings):
    file = path.parents[1] / name
    file.write_bytes(content)
    rowsmith.write(path, rowsmith.read_files(file, **settings))
    return rowsmith.open(path).scan().to_arrow().to_pylist()


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (gzip.compress(CSV[:9].encode()) + gzip.compress(CSV[9:].encode()), {}),
        (pa.compress(CSV.encode(), "zstd", asbytes=True), {}),
        (CSV.encode("cp1252"), {"encoding": "latin-1"}),
        (CSV.encode("utf-8-sig"), {"encoding": "latin1"}),
        (JSON.encode("utf-16"), {}),
        (gzip.compress(json.dumps(RECORDS).encode()), {}),
        (pandas.DataFrame(RECORDS).to_csv().encode(), {}),
    ],
    ids=["gzip", "zstd", "latin", "mark", "array", "packed array", "index"],
)
def test_each_form_gives_the_same_rows(path, content, settings):
    assert load(path, content, **settings) == RECORDS


@pytest.mark.parametrize(
    ("content", "settings", "words"),
    [
        (gzip.compress(CSV.encode(), mtime=0)[:-5], {}, "cannot be unpacked"),
        (pa.compress(CSV.encode(), "zstd", asbytes=True)[:-2], {}, "cannot be unpacked"),
        (CSV.encode("cp1252"), {}, "line 2 is not UTF-8.*encoding="),
        (b"a\nb\n\x82", {"encoding": "shift_jis"}, "line 3 is not Shift_JIS"),
        (b"a\nb\n", {"encoding": "klingon"}, "`klingon` is no encoding"),
        (JSON.encode()[:-2], {}, "after 2 objects, the JSON array is cut short"),
        (JSON.encode() * 2, {}, "the file goes on"),
        (b'[{"a": 1}, 2]', {}, "something other than the next object"),
        (b'[{"a": 1}, {"a": }]', {}, "each object as a line.*line 2: invalid JSON"),
        (b",a\n007,1\n", {}, "has a value but no name"),
    ],
    ids=range(10),
)
def test_a_damaged_or_unclear_file_is_refused_by_name(path, content, settings, words):
    with pytest.raises(rowsmith.InvalidInputError, match=f"rows.*{words}"):
        load(path, content, **settings)
    assert not path.exists()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("rows", b"[]\n", "JSON array, but holds no objects"),
        ("rows", b'["a"]\n["b"]\n', "JSON array, but holds no objects"),
        ("rows.json", b"null\n", "line 1: invalid JSON.*expected an object"),
        ("rows.json", b"// exported\n[]\n", "line 1: invalid JSON"),
    ],
    ids=["empty", "lists", "null", "comment"],
)
def test_json_without_objects_is_not_taken_for_csv(path, name, content, words):
    with pytest.raises(rowsmith.InvalidInputError, match=f"{name}.*{words}"):
        load(path, content, name)
    assert not path.exists()


@pytest.mark.parametrize(
    ("name", "column", "settings"),
    [("rows", "[a]", {}), ("rows.json", "[1]", {"delimiter": ","})],
)
def test_csv_that_resembles_json_still_loads(path, name, column, settings):
    assert load(path, f"{column}\nx\n".encode(), name, **settings) == [{column: "x"}]


def test_surplus_columns_are_left_out_or_added_on_request(table, tmp_path, caplog):
    file = tmp_path / "more.csv"
    file.write_text("id,size\n3,7\n")
    table.append(rowsmith.read_files(file, ignore_surplus=True))
    assert "no such column: `size`" in caplog.text
    with pytest.raises(rowsmith.InvalidInputError, match="would delete more rows"):
        table.delete(keys=rowsmith.read_files(file, ignore_surplus=True))
    table.append(file, add_columns=True)
    assert table.scan("size", where="id = 3").to_arrow()["size"].to_pylist() == [None, 7]


def test_a_line_of_a_feed_has_all_values_or_none(path, tmp_path):
    rowsmith.write(path, {"id": [1, 2], "p": [0, 0], "a": [1, 1], "b": [1, 1]}, partition_by="p")
    table, file = rowsmith.open(path), tmp_path / "feed.jsonl"
    delete, whole = '{"op":"D","id":2,"p":0}\n', '{"op":"I","id":3,"p":0,"a":3,"b":3}\n'
    file.write_text(delete + whole + '{"op":"U","id":1,"p":0,"a":2}\n')
    with pytest.raises(rowsmith.InvalidInputError, match="line 3, column `b`: other lines set"):
        table.upsert(file, on="id", delete_when="op = 'D'")
    file.write_text(delete + whole)
    table.upsert(file, on="id", delete_when="op = 'D'")
    assert table.scan(["id", "b"]).to_arrow().to_pydict() == {"id": [1, 3], "b": [1, 3]}


def test_a_feed_loses_its_surplus_but_not_the_columns_that_steer_it(table, tmp_path, caplog):
    file = tmp_path / "feed.csv"
    file.write_text("id,label,seq,op,host\n1,dog,2,U,a\n1,pup,1,U,b\n2,,3,D,a\n")
    feed = rowsmith.read_files(file, ignore_surplus=True)
    table.upsert(feed, on="id", latest_by="seq", delete_when="op = 'D'")
    assert "no such column: `host`" in caplog.text
    assert table.scan().to_arrow().to_pydict() == {"id": [0, 1], "label": ["cat", "dog"]}


def test_a_path_gives_the_ids_to_delete(table, tmp_path):
    (tmp_path / "ids.txt").write_text("0\n2\n")
    table.delete(tmp_path / "ids.txt")
    assert table.scan().to_arrow()["id"].to_pylist() == [1]


def test_numbers_in_json_strings_are_read_as_those_in_cells(path, tmp_path):
    rowsmith.write(path, {"price": [1.0]})
    file = tmp_path / "prices.jsonl"
    file.write_text('{"price": "1,234"}\n')
    with pytest.raises(rowsmith.InvalidInputError, match="can be read in two ways"):
        rowsmith.write(path, file)
    file.write_text('{"price": "1,234"}\n{"price": "0,5"}\n{"price": 2.125}\n{"price": -999}\n')
    rowsmith.write(path, rowsmith.read_files(file, null="-999"))
    assert rowsmith.open(path).scan().to_arrow()["price"].to_pylist() == [
        1,
        1.234,
        0.5,
        2.125,
        None,
    ]
