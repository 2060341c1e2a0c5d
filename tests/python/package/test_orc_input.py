"""ORC files as the data of a change."""

from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.orc
import pytest

import rowsmith


def orc(rows, **options):
    content = pa.BufferOutputStream()
    pyarrow.orc.write_table(pa.table(rows), content, **options)
    return content.getvalue().to_pybytes()


def load(path, content, name="rows"):
    file = path.parents[1] / name
    file.write_bytes(content)
    rowsmith.write(path, file)
    return rowsmith.open(path).scan().to_arrow()


@pytest.mark.parametrize("compression", ["uncompressed", "zstd"])
def test_every_kind_of_column_arrives_unchanged(path, compression):
    rows = {
        "id": [2**62 + 1, None],
        "name": ["é", ""],
        "price": [Decimal("1.10"), Decimal("-20.05")],
        "day": [date(1969, 12, 31), date(2026, 1, 1)],
        "at": [datetime(2026, 1, 1, 1, 2, 3, 456789), None],
        "instant": [datetime(2026, 1, 1, tzinfo=timezone.utc), None],
        "tags": [[1.5, None], None],
        "home": [{"zip": b"\0"}, None],
        "sizes": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
    }
    loaded = load(path, orc(rows, compression=compression))
    assert loaded.to_pylist() == pa.table(rows).to_pylist()


def test_a_time_beyond_nanoseconds_is_kept(path):
    rows = {"until": [datetime(9999, 12, 31, 23, 59, 59, 999999)]}
    assert load(path, orc(rows)).to_pydict() == rows


def test_all_stripes_are_read(path):
    rows = {"id": list(range(3000))}
    content = orc(rows, stripe_size=1, batch_size=1000)
    assert pyarrow.orc.ORCFile(pa.BufferReader(content)).nstripes > 1
    assert load(path, content).to_pydict() == rows


def test_a_file_without_rows_gives_its_columns(path):
    assert load(path, orc({"id": pa.array([], pa.int32())})).to_pydict() == {"id": []}


def test_text_that_starts_with_the_same_letters_is_text(path):
    assert load(path, b"ORCID,name\nx,ORC\n").to_pydict() == {"ORCID": ["x"], "name": ["ORC"]}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (orc({"id": [1, 2]}) + orc({"id": [3, 4]}), "joined end to end"),
        (orc({"id": [1, 2]})[:-9], "no ORC footer"),
        (orc({"at": [datetime(1960, 1, 1, 0, 0, 0, 5000)]}), "`at` has times before 1970"),
    ],
    ids=["joined", "cut", "early"],
)
def test_a_file_that_would_be_misread_is_refused_by_name(path, content, words):
    with pytest.raises(ValueError, match=f"rows.orc.*{words}"):
        load(path, content, "rows.orc")
    assert not path.exists()
