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


def load(path, content, **settings):
    file = path.parents[1] / "rows"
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


def test_surplus_columns_are_left_out_or_added_on_request(table, tmp_path, caplog):
    file = tmp_path / "more.csv"
    file.write_text("id,size\n3,7\n")
    table.append(rowsmith.read_files(file, ignore_surplus=True))
    assert "no such column: `size`" in caplog.text
    with pytest.raises(rowsmith.InvalidInputError, match="would delete more rows"):
        table.delete(keys=rowsmith.read_files(file, ignore_surplus=True))
    table.append(file, add_columns=True)
    assert table.scan("size", where="id = 3").to_arrow()["size"].to_pylist() == [None, 7]
