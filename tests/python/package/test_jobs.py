"""A backfill's saved values, progress and jobs, as Python offers them."""

import signal

import pyarrow as pa
import pytest

import rowsmith


@pytest.fixture
def table(path):
    """One file group."""
    rowsmith.write(path, {"id": range(20)}, options={"rowsmith.fsync": False})
    return rowsmith.open(path)


def test_ctrl_c_loses_one_batch_and_the_job_can_be_listed_and_deleted(table, ctrl_c, capsys):
    seen = []

    def embed(rows):
        ids = rows["id"].to_pylist()
        seen.extend(ids)
        if len(seen) == 12:
            signal.raise_signal(signal.SIGINT)
        return [[n, 0.5] for n in ids]

    how = {"read_columns": "id", "type": "VECTOR<FLOAT, 2>", "job": "embed", "rows_per_commit": 4}
    with pytest.raises(KeyboardInterrupt):
        table.backfill("e", embed, **how)
    job = rowsmith.JobInfo(name="embed", columns=("e",), finished_rows=0, saved_rows=8)
    assert table.jobs() == {"embed": job}

    assert table.backfill("e", embed, progress=True, **how).rows == 20
    assert seen == [*range(12), *range(8, 20)]
    assert table.scan().to_arrow()["e"].to_pylist() == [[n, 0.5] for n in range(20)]
    assert "\r20 of 20 rows, " in capsys.readouterr().err

    table.delete_job("embed", dry_run=True)
    assert table.jobs()["embed"].finished_rows == 20
    table.delete_job("embed")
    with pytest.raises(rowsmith.NotFoundError, match="no job `embed`"):
        table.delete_job("embed")


def test_saved_values_of_every_shape_come_back(table):
    types = {
        "tags": pa.map_(pa.string(), pa.list_(pa.int8())),
        "place": pa.struct({"name": pa.string(), "at": pa.timestamp("us", "UTC")}),
        "photo": "BLOB",
    }
    bad = [10]

    def describe(rows):
        ids = rows["id"].to_pylist()
        assert not set(ids) & set(bad)
        return {
            "tags": [{"n": [n, None]} if n % 3 else None for n in ids],
            "place": [{"name": str(n), "at": None} for n in ids],
            "photo": [bytes([n]) * n for n in ids],
        }

    how = {"read_columns": "id", "type": types, "job": "describe", "rows_per_commit": 5}
    with pytest.raises(AssertionError):
        table.backfill(types, describe, **how)
    bad[:] = range(10)
    table.backfill(types, describe, **how)
    rows = table.scan().to_arrow().to_pylist()
    place = {"name": "7", "at": None}
    assert rows[7] == {"id": 7, "tags": [("n", [7, None])], "place": place, "photo": b"\7" * 7}
    assert rows[6]["tags"] is None


def test_a_progress_function_gets_the_headway_if_it_asks(table):
    plain, asking = [], []

    def report(rows, written, headway):
        asking.append(headway)

    table.backfill("a", "id", progress=lambda rows, written: plain.append(rows))
    table.backfill("b", "id", where="id < 5", progress=report)
    assert (plain[-1], asking[-1].done, asking[-1].total) == (20, 5, 5)
    table.append({"id": [20]}, progress=report)
    assert asking[-1] is None
