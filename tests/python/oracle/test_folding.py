"""A constant that is computed skips files as one that is written out does."""

import datetime
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import rowsmith

NOW = datetime.datetime.now()
AGES = [400, 30, 2, 0]
MOMENTS = [NOW - datetime.timedelta(days) for days in AGES]
ROWS = pa.table(
    {
        "age": pa.array(AGES, pa.int32()),
        "day": [moment.date() for moment in MOMENTS],
        "dt": [f"{moment:%Y%m%d}" for moment in MOMENTS],
        "seen": MOMENTS,
        "instant": [moment.astimezone(datetime.timezone.utc) for moment in MOMENTS],
    }
)


@pytest.mark.parametrize(
    "condition",
    [
        "day > current_date - 7",
        "NOT current_date - 7 >= day",
        "day BETWEEN current_date - INTERVAL 1 WEEK AND current_date + 1",
        "dt >= strftime(current_date - 7, '%Y%m%d')",
        "seen > now() - INTERVAL 7 DAY",
        "day > now() - INTERVAL 7 DAY",
        "instant > to_timestamp(epoch(now()) - 7 * 86400)",
        "age < 2 * 3.5",
        "age IN (1 + 1, 0)",
    ],
)
def test_old_files_are_not_read(condition, tmp_path):
    rowsmith.write(tmp_path / "t", ROWS, partition_by="age")
    table = rowsmith.open(tmp_path / "t")
    for file in table.files():
        if file["partition"] in ("age=400", "age=30"):
            Path(file["location"]).unlink()
    theirs = duckdb.from_arrow(ROWS).filter(condition).project("age").fetchall()
    found = table.scan("day", where=condition).to_arrow()["day"].to_pylist()
    assert (theirs, sorted(found)) == ([(2,), (0,)], ROWS["day"].to_pylist()[2:])
