"""Workers save a backfill's values inside a file group."""

import os
import signal

import pyarrow.compute as pc
import pytest
from kinds import rows_in, table_of


@pytest.mark.parametrize("kind", ["row ids", "append"])
def test_a_killed_worker_loses_at_most_rows_per_commit(on_ray, warehouse, path, tmp_path, kind):
    table = table_of(kind, path, {"id": range(30), "n": [100] * 30})
    table.append({"id": range(30, 40), "n": [100] * 10})
    log, killed = tmp_path / "computed", tmp_path / "killed"

    def add(rows):
        ids = rows["id"].to_pylist()
        with log.open("a") as file:
            print(*ids, file=file)
        if 20 in ids and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return pc.add(rows["n"], rows["id"])

    reports = []
    done = on_ray.backfill(
        "db.t",
        "n",
        add,
        {"warehouse": str(warehouse)},
        read_columns=["id", "n"],
        job="add",
        rows_per_commit=8,
        concurrency=2,
        progress=lambda rows, written, headway: reports.append(headway),
    )
    assert (done.rows, reports[-1].done, reports[-1].total) == (40, 40, 40)
    assert sorted(rows_in(table)) == [(n, 100 + n) for n in range(40)]
    # Each of the two workers may lose half of `rows_per_commit`.
    assert 40 < len(log.read_text().split()) <= 44
    assert (table.jobs()["add"].finished_rows, table.jobs()["add"].saved_rows) == (40, 0)
