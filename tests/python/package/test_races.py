"""Real processes that race, and that are killed."""

import collections
import multiprocessing
import os
import random
import signal
import time

import rowsmith

FORK = multiprocessing.get_context("fork")


def count_up(path, row_id):
    for value in range(1, 11):
        rowsmith.open(path).update({"_ROW_ID": [row_id], "n": [value]})


def test_eight_processes_update_their_own_rows_of_one_column(path):
    rowsmith.write(path, {"n": [0] * 8})
    workers = [FORK.Process(target=count_up, args=(path, row_id)) for row_id in range(8)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    table = rowsmith.open(path)
    assert [worker.exitcode for worker in workers] == [0] * 8
    # Each snapshot raises one row by one, so none undid another.
    sums = [sum(table.scan(snapshot=id).to_arrow()["n"].to_pylist()) for id in range(1, 82)]
    assert (sums, len(table.history())) == (list(range(81)), 81)


def keep_changing(table, acknowledged):
    """Each snapshot has three rows of one value, which is higher than in the one before."""
    while True:
        value = acknowledged.value + 1
        table.merge(
            {"k": [0, 1, 1 + value], "n": [value] * 3},
            """MERGE INTO t USING s ON t.k = s.k WHEN MATCHED THEN UPDATE SET *
            WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE THEN DELETE""",
        )
        acknowledged.value = value
        table.compact()


def test_a_killed_process_leaves_a_whole_table(path):
    chance, endings = random.Random(9), collections.Counter()
    for kill in range(50):
        if kill % 5 == 0:
            rowsmith.write(path.with_name(f"t{kill}"), {"k": [0, 1, -1], "n": [0] * 3})
            table, acknowledged = rowsmith.open(path.with_name(f"t{kill}")), FORK.RawValue("q", 0)
        manifests = os.path.join(table.location, "manifest")
        before, worker = (
            len(os.listdir(manifests)),
            FORK.Process(target=keep_changing, args=(table, acknowledged)),
        )
        worker.start()
        # A new manifest shows that a commit is under way.
        while len(os.listdir(manifests)) == before:
            assert worker.is_alive()
        time.sleep(chance.uniform(0, 0.004))
        os.kill(worker.pid, signal.SIGKILL)
        worker.join()

        values = table.scan("n").to_arrow()["n"].to_pylist()
        assert values in ([acknowledged.value] * 3, [acknowledged.value + 1] * 3)
        assert table.verify() == []
        endings[values[0] - acknowledged.value] += 1
        acknowledged.value = values[0]
    assert endings.total() == 50
    print("kills by commits that were published but not acknowledged:", endings)
