"""Generated merges and upserts leave the rows that DuckDB leaves."""

import collections
import random

import duckdb
import pyarrow as pa
import pytest

import rowsmith

SCHEMA = pa.schema({"k": pa.int64(), "g": pa.string(), "a": pa.int64(), "b": pa.string()})
JOINS = [
    "t.k = s.k",
    "t.k = s.k AND s.g = t.g",
    "t.k IS NOT DISTINCT FROM s.k",
    "t.k = s.k AND t.a > 1",
]
CLAUSES = {
    "MATCHED": (
        ["s.a > t.a", "t.b IS NULL", "s.b <> t.b", "s.a = 0"],
        [
            "DELETE",
            "DO NOTHING",
            "UPDATE SET a = s.a, b = s.b",
            "UPDATE SET a = t.a + s.a",
            "UPDATE SET b = concat(t.b, s.b), k = t.k + 1",
        ],
    ),
    "NOT MATCHED": (
        ["s.a > 1", "s.b IS NOT NULL"],
        [
            "INSERT *",
            "INSERT (k, g, a) VALUES (s.k, s.g, s.a * 2)",
            "INSERT VALUES (1, 'x', 2, s.b)",
        ],
    ),
    "NOT MATCHED BY SOURCE": (["t.a < 2", "t.g = 'x'"], ["DELETE", "UPDATE SET b = 'gone'"]),
}


def rows(chance, count):
    choices = [[*range(12), None], ["x", "y"], [0, 1, 2, 3, None], ["p", "q", None]]
    return pa.table([[chance.choice(each) for _ in range(count)] for each in choices], SCHEMA)


def bag(table):
    return collections.Counter(tuple(row.values()) for row in table.to_pylist())


def twins(chance, path, executor, partition_by):
    """The same rows, some deleted and in several files, in a table of ours and one of DuckDB's."""
    options = {
        "rowsmith.fsync": False,
        "target-file-row-num": chance.choice([2, 100]),
        "rowsmith.memory-limit": chance.choice(["1 kb", "256 mb"]),
        "rowsmith.update-strategy": chance.choice(["rewrite", "reinsert"]),
    }
    rowsmith.write(path, rows(chance, 14), partition_by=partition_by, options=options)
    table, oracle = rowsmith.open(path, executor=executor), duckdb.connect()
    table.delete(chance.sample(range(14), 2))
    oracle.register("start", table.scan().to_arrow())
    oracle.execute("CREATE TABLE t AS FROM start")
    return table, oracle


def statement(chance):
    """A merge, and the condition under which it changes a matched row."""
    join, parts, acts = chance.choice(JOINS), [], "CASE WHEN FALSE THEN FALSE"
    for kind, (conditions, actions) in CLAUSES.items():
        picked = chance.sample(conditions, chance.randint(kind == "MATCHED", 2))
        for number, condition in enumerate(picked, 1):
            always = number == len(picked) and chance.random() < 0.5
            action = chance.choice(actions)
            parts.append(f"WHEN {kind} {'' if always else 'AND ' + condition} THEN {action}")
            if kind == "MATCHED":
                acts += f" WHEN {always or condition} THEN {action != 'DO NOTHING'}"
    return f"MERGE INTO t USING s ON {join} {' '.join(parts)}", f"{join} AND {acts} END"


def test_merges_are_duckdbs(path, executor):
    endings = collections.Counter()
    for seed in range(150):
        chance = random.Random(seed)
        table, oracle = twins(chance, path.with_name(f"t{seed}"), executor, ["g"][: seed % 2])
        source, (merge, acts) = rows(chance, chance.randint(0, 6)), statement(chance)
        oracle.register("s", source)
        twice = f"SELECT t.rowid FROM t JOIN s ON {acts} GROUP BY ALL HAVING count(*) > 1"
        if oracle.execute(twice).fetchall():
            with pytest.raises(rowsmith.InvalidInputError, match="more than one source row"):
                table.merge(source, merge)
            endings["refused"] += 1
        else:
            [(changed,)] = oracle.execute(merge).fetchall()
            assert table.merge(source, merge).rows == changed, (seed, merge)
            endings["changed"] += changed > 0
        expected = collections.Counter(oracle.execute("FROM t").fetchall())
        assert bag(table.scan().to_arrow()) == expected, (seed, merge)
    assert endings["refused"] > 5
    assert endings["changed"] > 80


def test_upserts_are_duckdbs(path, executor):
    for seed in range(80):
        chance = random.Random(seed)
        partition_by, keys = ["g"][: seed % 2], chance.choice([["k"], ["k", "a"]])
        table, oracle = twins(chance, path.with_name(f"t{seed}"), executor, partition_by)
        source = rows(chance, 8).drop_columns(["b"][: seed % 3])
        table.upsert(source, keys)

        keys, names = keys + partition_by, source.column_names
        last = {tuple(row[key] for key in keys): row for row in source.to_pylist()}
        oracle.register("s", pa.Table.from_pylist(list(last.values()), source.schema))
        join = " AND ".join(f"t.{key} IS NOT DISTINCT FROM s.{key}" for key in keys)
        oracle.execute(f"""
            MERGE INTO t USING s ON {join}
            WHEN MATCHED THEN UPDATE SET {", ".join(f"{name} = s.{name}" for name in names)}
            WHEN NOT MATCHED THEN INSERT BY NAME""")
        expected = collections.Counter(oracle.execute("FROM t").fetchall())
        assert bag(table.scan().to_arrow()) == expected, seed
