"""Spreadsheets as people save them."""

import io
import zipfile
from datetime import date, datetime

import pytest
from workbooks import Raw, dated, duration, workbook

import rowsmith
from rowsmith import InvalidInputError

ROWS = [["id", "name"], [1, "a;\nb"], [2, "007"]]
RECORDS = [{"id": 1, "name": "a;\nb"}, {"id": 2, "name": "007"}]
NOT_AVAILABLE = Raw('t="e"', "<v>#N/A</v>")


def load(path, content, **settings):
    file = path.parents[1] / "book.xlsx"
    file.write_bytes(content)
    rowsmith.write(path, rowsmith.read_files(file, **settings))
    return rowsmith.open(path).scan().to_arrow().to_pylist()


def one(*rows, **others):
    return workbook({"Data": rows}, **others)


def archive():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as packed:
        packed.writestr("rows.csv", "id\n1\n")
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "settings", "note"),
    [
        (one(["Pets of 2026"], [], *ROWS, merged=["A1:B2"]), {}, "the header is on line 3"),
        (one([], *([None, *row] for row in ROWS)), {}, ""),
        (one(*ROWS[:2], [], [" "], ROWS[2]), {}, "empty or repeat the header: 2"),
        (one(*ROWS, ["Total", 3], []), {"footer_lines": 1}, ""),
        (one(["a", "b"], *ROWS), {"header_line": 2}, ""),
        (workbook({"Sheet1": [], "Data": ROWS}), {}, ""),
        (workbook({"Lists": [["x"]], "Data": ROWS}, hidden=["Lists"]), {}, 'loaded: "Lists"'),
        (workbook({"Notes": [["x"]], "Data": ROWS}), {"sheet": "data"}, ""),
    ],
    ids=["title", "offset", "gaps", "footer", "header", "empty sheet", "hidden sheet", "named"],
)
def test_each_layout_gives_the_same_rows(path, caplog, content, settings, note):
    assert load(path, content, **settings) == RECORDS
    assert note in caplog.text if note else not caplog.text


@pytest.mark.parametrize(("from_1904", "shift"), [(False, 0), (True, -1462)])
def test_cells_keep_their_stored_values(path, from_1904, shift):
    rows = [
        ["day", "at", "time", "took", "price", "ok", "sum"],
        [dated(46023 + shift), dated(46023.5 + shift), dated(0.25), duration(1.5), 1.234, True, 1],
        [
            dated(46024 + shift),
            dated(46023.99999999999 + shift),
            dated(0.000005787),
            duration(-0.125),
            3,
            NOT_AVAILABLE,
            Raw("", "<f>G2+1</f><v>2</v>"),
        ],
    ]
    loaded = load(path, one(*rows, from_1904=from_1904), null="#N/A", decimal="comma")
    assert [list(row.values()) for row in loaded] == [
        [date(2026, 1, 1), datetime(2026, 1, 1, 12), "06:00:00", "36:00:00", 1.234, True, 1],
        [date(2026, 1, 2), datetime(2026, 1, 2), "00:00:00.500", "-03:00:00", 3.0, None, 2],
    ]


def test_the_days_around_the_leap_day_that_never_was(path):
    loaded = load(path, one(["day"], [dated(1)], [dated(59)], [dated(61)]))
    assert [str(row["day"]) for row in loaded] == ["1900-01-01", "1900-02-28", "1900-03-01"]


@pytest.mark.parametrize(
    ("content", "settings", "words"),
    [
        (workbook({"A": ROWS, "B": ROWS}), {}, 'the sheets "A", "B"; say with .*sheet='),
        (one(*ROWS), {"sheet": "Date"}, 'no sheet "Date", but "Data"'),
        (one(*ROWS, [3, NOT_AVAILABLE]), {}, 'cell B4: it holds the error #N/A.*null="#N/A"'),
        (one(*ROWS, [Raw("", "<f>A3+1</f><v/>")]), {}, "cell A4: its formula has no saved"),
        (one(*ROWS, [3], merged=["B3:B4"]), {}, "the cells B3:B4 are merged"),
        (one(["day"], [dated(60)]), {}, "cell A2: it is shown as a date"),
        (one(["day"], [dated(1e300)]), {}, "cell A2: it is shown as a date"),
        (one(*ROWS, ["x"]), {"types": {"id": "INT"}}, '"Data".*line 4, column `id`'),
        (one(["id"], [2**53 + 1]), {"types": {"id": "BIGINT"}}, "has lost digits"),
        (one(["n"], [1], ["1.234"]), {}, "can be read in two ways"),
        (one(["what", "n"], ["a", 1], ["b", 2], ["Total", 3]), {}, "line 4 is the total"),
        (one(), {}, "it is empty"),
        (one(*ROWS)[:-30], {}, "no xlsx workbook"),
        (archive(), {}, "no xlsx workbook"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", {}, "xls workbook or has a password"),
    ],
    ids=range(15),
)
def test_an_unclear_or_damaged_workbook_is_refused_by_name(path, content, settings, words):
    with pytest.raises(InvalidInputError, match=f"book.xlsx.*{words}"):
        load(path, content, **settings)
    assert not path.exists()


def test_a_folder_of_workbooks_corrects_a_table_while_one_is_open(table, tmp_path):
    (tmp_path / "fixes").mkdir()
    (tmp_path / "fixes/a.xlsx").write_bytes(one(["Checked"], ["ID", "Label"], [1, "dog"]))
    (tmp_path / "fixes/~$a.xlsx").write_bytes(b"\x03Ada")
    assert table.update(tmp_path / "fixes", on="id").updated == 1
    assert table.scan().to_arrow()["label"].to_pylist() == ["cat", "dog", "spam"]
