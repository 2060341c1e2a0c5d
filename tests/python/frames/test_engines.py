"""DuckDB, DataFusion and Polars query a table, and give their results back as changes."""

import datetime
import decimal
import math
import pickle
import shutil

import datafusion
import duckdb
import polars
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pytest
from kinds import KINDS, rows_in, table_of
from manual import run_examples

import rowsmith

DAYS = [datetime.date(2026, 3, day) for day in (1, 2, 3)]
UTC = datetime.timezone.utc
NOON = datetime.datetime(2026, 3, 1, 12)
AWKWARD = pa.table(
    {
        "n": pa.array([-1, 0, 1, 2, None, 7], pa.int64()),
        "x": pa.array([math.nan, -0.0, 0.1, math.inf, None, 1.0], pa.float64()),
        "f": pa.array([math.nan, 0.0, 0.1, -1.0, None, 1.0], pa.float32()),
        "m": pa.array(
            [None, *map(decimal.Decimal, ["0", "1.25", "1.5", "-1", "2"])], pa.decimal128(9, 2)
        ),
        "s": pa.array(["", "a", "é", None, "a'b", "1"]),
        "b": pa.array([True, False, None, True, False, True]),
        "d": pa.array([*DAYS, None, *DAYS[:2]]),
        "t": pa.array([NOON + datetime.timedelta(hours=h) for h in range(5)] + [None]),
        "z": pa.array([None] + [NOON.replace(tzinfo=UTC, hour=h) for h in range(10, 15)]),
        "id": range(6),
    }
)
CONSTANTS = {
    "n": [1, 1.5],
    "x": [0.0, 0.1, 1, math.nan],
    "f": [0.1, 1.0],
    "m": [decimal.Decimal("1.25"), decimal.Decimal("1.255")],
    "s": ["a", "a'b"],
    "b": [True],
    "d": [DAYS[1], NOON],
    "t": [NOON, DAYS[1]],
    "z": [NOON.replace(tzinfo=UTC)],
}


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Each row is in a file of its own, so that statistics decide."""
    path = tmp_path_factory.mktemp("awkward") / "t"
    rowsmith.write(path, AWKWARD, partition_by="id", options={"rowsmith.fsync": False})
    return rowsmith.open(path)


def filters(column_named, is_in):
    for name, constants in CONSTANTS.items():
        column = column_named(name)
        for constant in constants:
            yield from [column == constant, ~(column > constant)]
        if name in ("n", "x", "s"):
            among = is_in(column, [constants[0], None])
            yield from [among, ~among, ~column.is_null()]
    small, unknown = column_named("n") < 1, column_named("id") * 2 > 4
    yield from [small | unknown, small & ~unknown, ~(small & unknown), ~(small | unknown)]


def test_a_dataset_filters_as_arrow_does(awkward):
    dataset = awkward.to_dataset()
    for test in filters(pc.field, pc.Expression.isin):
        found = dataset.to_table(["id"], test)["id"].to_pylist()
        assert sorted(found) == AWKWARD.filter(test)["id"].to_pylist(), test


def test_a_lazy_frame_filters_as_polars_does(awkward):
    lazy, eager = awkward.to_polars(), polars.DataFrame(AWKWARD)
    for test in filters(polars.col, polars.Expr.is_in):
        found = lazy.filter(test).select("id").collect()["id"].to_list()
        assert sorted(found) == eager.filter(test)["id"].to_list(), test


def by_duckdb(table, query):
    connection = duckdb.connect()
    connection.register("t", table.to_dataset())
    return connection.sql(query).fetchall()


def by_datafusion(table, query):
    context = datafusion.SessionContext()
    context.register_table("t", table.to_dataset())
    return [tuple(row.values()) for row in context.sql(query).to_pylist()]


def by_polars(table, query):
    return polars.SQLContext(t=table.to_polars()).execute(query).collect().rows()


@pytest.mark.parametrize("run", [by_duckdb, by_datafusion])
def test_in_sql_nan_is_the_greatest_float(run, awkward):
    for condition, ids in {
        "x > 0.5": [0, 3, 5],
        "0.5 <= x AND s IS NOT NULL": [0, 5],
        "NOT x > 0.5": [1, 2],
        "x < 0.5 OR n IN (5, 6, 7, 8)": [1, 2, 5],
        "x = 'NaN'::DOUBLE": [0],
        "x <> 'NaN'::DOUBLE": [1, 2, 3, 5],
        "x < 'NaN'::DOUBLE": [1, 2, 3, 5],
    }.items():
        found = run(awkward, f"SELECT id FROM t WHERE {condition} ORDER BY id")
        assert found == [(n,) for n in ids], condition


@pytest.mark.parametrize("run", [by_duckdb, by_datafusion, by_polars])
@pytest.mark.parametrize("kind", ["row ids", "keys"])
def test_a_query_on_one_partition_needs_no_file_of_the_others(run, kind, tmp_path):
    rows = {"id": range(6), "site": ["a", "b", "c"] * 2, "day": DAYS * 2, "name": list("uvwxyz")}
    table = table_of(kind, tmp_path / "t", rows, ["site", "day"])
    assert run(table, "SELECT count(*) FROM t") == [(6,)]
    assert run(table, "SELECT count(*) FROM t WHERE site = 'none'") == [(0,)]
    for site in "ac":
        shutil.rmtree(tmp_path / f"t/site={site}")
    for condition in [
        "site = 'b'",
        "site > 'a' AND site < 'c'",
        "day = DATE '2026-03-02'",
        "site IN ('b', 'none')",
        "site = 'b' AND upper(name) <> 'Q'",
    ]:
        assert run(table, f"SELECT name FROM t WHERE {condition} ORDER BY 1") == [("v",), ("y",)]
    assert run(table, "SELECT id FROM t WHERE site = 'b' AND id % 2 = 0") == [(4,)]
    with pytest.raises(Exception, match="site=a"):
        run(table, "SELECT name FROM t WHERE site = 'a'")


def test_a_query_needs_no_file_of_another_column(tmp_path):
    table = table_of("row ids", tmp_path / "t", {"id": [1, 2]})
    before = {file["location"] for file in table.files()}
    table.backfill("twice", "id * 2")
    (added,) = {file["location"] for file in table.files()} - before
    shutil.move(added, tmp_path / "gone")
    for run in (by_duckdb, by_datafusion, by_polars):
        assert run(table, "SELECT sum(id) FROM t") == [(3,)]


def test_a_limit_and_a_filter_of_polars_keep_their_order(table):
    lazy, later = table.to_polars(), polars.col("id") > 0
    assert lazy.head(2).filter(later).collect()["id"].to_list() == [1]
    assert lazy.filter(later).head(2).collect()["id"].to_list() == [1, 2]
    assert lazy.filter(polars.col("id") > 9).collect().schema == lazy.collect_schema()


def test_a_dataset_keeps_its_snapshot_and_filter_through_a_pickle(table):
    dataset = table.to_dataset(where="id < 2").filter(pc.field("id") > 0)
    lazy = table.to_polars()
    table.truncate()
    dataset = pickle.loads(pickle.dumps(dataset))
    assert dataset.to_table().to_pylist() == [{"id": 1, "label": "dgo"}]
    assert dataset.head(5, {"next": pc.field("id") + 1}).to_pydict() == {"next": [2]}
    assert (dataset.count_rows(), lazy.collect().height) == (1, 3)
    with pytest.raises(OSError, match="only through its own methods"):
        pyarrow.dataset.Scanner.from_dataset(dataset).to_table()


def test_a_join_over_a_plan_changes_rows_by_id_unless_a_cell_changed_since(table):
    planned = table.with_plan(table.plan())
    connection = duckdb.connect()
    connection.register("t", planned.to_dataset(with_row_id=True))
    connection.register("fixes", pa.table({"old": ["dgo"], "new": ["dog"]}))
    join = "SELECT _ROW_ID, new AS label FROM t JOIN fixes ON label = old"
    table.update(set={"label": "lion"}, where="id = 0")
    assert planned.update(connection.sql(join)).updated == 1
    with pytest.raises(rowsmith.LogicalConflictError):
        planned.update(connection.sql(join))
    planned.delete(connection.sql("SELECT _ROW_ID FROM t WHERE id = (SELECT max(id) FROM t)"))
    planned.delete(planned.to_polars(with_row_id=True).filter(polars.col("label") == "cat"))
    assert rows_in(table) == [(1, "dog")]


@pytest.mark.parametrize("kind", KINDS)
def test_a_query_over_a_plan_changes_rows_by_key_unless_they_changed_since(kind, path):
    table = table_of(kind, path, {"id": [1, 2, 3], "n": [10, 20, 30]})

    def doubling(planned):
        return planned.to_polars().filter(polars.col("id") == 1).with_columns(polars.col("n") * 2)

    changes = [
        lambda t: t.merge(doubling(t), on="id", when_matched=[rowsmith.WhenMatched.update()]),
        lambda t: t.update(doubling(t), on="id"),
        lambda t: t.upsert(doubling(t), on="id"),
    ]
    for change in changes:
        stale = table.with_plan(table.plan())
        assert change(table.with_plan(table.plan())).updated == 1
        with pytest.raises(rowsmith.ConflictError):
            change(stale)
    planned = table.with_plan(table.plan())
    planned.delete(keys=planned.to_polars("id").filter(polars.col("id") == 3))
    assert rows_in(table) == [(1, 80), (2, 20)]


def test_a_part_of_a_plan_takes_no_change_by_key(table):
    table.append({"id": [3], "label": ["owl"]})
    with pytest.raises(rowsmith.InvalidInputError, match="needs a whole plan"):
        table.with_plan(table.plan().split()[0]).upsert({"id": [3], "label": ["hen"]}, on="id")


def test_lazy_frames_and_datasets_are_data(table):
    table.append(polars.LazyFrame({"id": [3], "label": ["owl"]}))
    table.append(polars.LazyFrame({"id": [3], "label": ["owl"]}).filter(polars.col("id") > 3))
    table.append(pyarrow.dataset.dataset(pa.table({"id": [4]})))
    table.append(table.to_dataset(where="id = 0"))
    assert table.scan("id").to_arrow()["id"].to_pylist() == [0, 1, 2, 3, 4, 0]


def test_the_examples_in_the_manual_run(tmp_path):
    run_examples("docs/engines.md", tmp_path)
