"""Values that other conversions change: each is stored exactly, or refused by name."""

import datetime
import enum
import math
import uuid
from decimal import Decimal

import numpy as np
import pandas
import polars
import pyarrow as pa
import pytest

import rowsmith
from rowsmith import WhenMatched, WhenNotMatched, lit, sql

BIG = 2**53 + 1
NOON = datetime.datetime(2026, 1, 31, 12)
ZONED = NOON.replace(tzinfo=datetime.timezone.utc)
ROW = pa.struct({"a": pa.int64(), "b": pa.int64()})
KEYS = [uuid.UUID("0f8fad5b-d9cb-469f-a165-70867728950e"), uuid.UUID(int=2)]
NEAR_TENTH = float(np.float32(0.1))


class Colour(str, enum.Enum):
    RED = "red"


def blank(path, of):
    rowsmith.write(path, pa.table({"id": [0], "c": pa.nulls(1, of)}))
    return rowsmith.open(path)


def stored(table, column="c"):
    return table.scan(column).to_arrow()[column].to_pylist()


def through_catalog(warehouse):
    return rowsmith.CatalogFactory.create({"warehouse": str(warehouse)}).get_table("db.t")


def ways_in(table, warehouse, value):
    """Each makes `value` that of the table's one row."""
    frame = pandas.DataFrame({"id": [0], "c": pandas.Series([value], dtype=object)})

    def write_pandas():
        builder = through_catalog(warehouse).new_batch_write_builder().overwrite()
        writer = builder.new_write()
        writer.write_pandas(frame)
        builder.new_commit().commit(writer.prepare_commit())

    return [
        lambda: table.update(set={"c": value}),
        lambda: table.update(set={"c": lambda rows: [value]}),
        lambda: table.upsert({"id": [0], "c": [value]}, on="id"),
        lambda: table.merge(frame, on="id", when_matched=[WhenMatched.update("*")]),
        lambda: rowsmith.write(table.location, frame, overwrite=True),
        write_pandas,
    ]


@pytest.mark.parametrize(
    ("of", "value"),
    [
        (ROW, {"a": 3, "bb": 4}),
        (ROW, (1, 2, 3)),
        (pa.list_(pa.int64()), [1.7]),
        (pa.list_(pa.int64()), [1, 2.0**53]),
        (pa.list_(pa.float64()), [0.5, BIG]),
        (pa.list_(pa.float64()), [0.5, True]),
        (pa.list_(pa.string()), "abc"),
        (pa.list_(pa.date32()), [NOON.date(), NOON]),
        (pa.list_(pa.timestamp("us")), [NOON, ZONED]),
        (pa.map_(pa.string(), pa.int32()), {"a": 1.5}),
        (pa.int64(), 2.0**53),
        (pa.int64(), True),
        (pa.float64(), BIG),
        (pa.float64(), Decimal("0.12345678901234567890123")),
        (pa.float32(), 2**24 + 1),
        (pa.float32(), 1e300),
        (pa.decimal128(38, 0), 1e23),
        (pa.timestamp("us"), pandas.Timestamp(1)),
        (pa.timestamp("us"), np.datetime64(1, "ns")),
        (pa.timestamp("us"), ZONED),
        (pa.time32("ms"), ZONED.timetz()),
        (pa.time32("ms"), pa.scalar(1, pa.time64("ns"))),
        (pa.int64(), np.timedelta64(1, "ns")),
    ],
    ids=str,
)
def test_a_value_that_would_change_is_refused(warehouse, path, of, value):
    table = blank(path, of)
    for way in ways_in(table, warehouse, value):
        with pytest.raises(rowsmith.InvalidInputError, match="`c`"):
            way()
    assert len(table.history()) == 1


@pytest.mark.parametrize(
    ("of", "value", "expected"),
    [
        (ROW, (1, BIG), {"a": 1, "b": BIG}),
        (ROW, {"b": 2.0}, {"a": None, "b": 2}),
        (pa.map_(pa.int32(), pa.string()), {1: "a", 2: None}, [(1, "a"), (2, None)]),
        (pa.map_(pa.string(), pa.int64()), [{"value": 1, "key": "a"}], [("a", 1)]),
        (pa.map_(pa.string(), pa.int64()), {}, []),
        (pa.list_(pa.int64()), [BIG, None, 2.0, np.int8(3)], [BIG, None, 2, 3]),
        (pa.list_(pa.float64()), np.array([math.nan, 1]), [math.nan, 1.0]),
        (pa.list_(pa.float32(), 2), [0.1, 1], [NEAR_TENTH, 1.0]),
        (pa.float32(), 0.1, NEAR_TENTH),
        (pa.float32(), Decimal("0.10"), NEAR_TENTH),
        (pa.float64(), np.float32(0.1), NEAR_TENTH),
        (pa.decimal128(38, 0), 2**100, Decimal(2**100)),
        (pa.decimal128(38, 30), 0.3, Decimal("0.3" + "0" * 29)),
        (pa.timestamp("ns"), pandas.Timestamp(1), pandas.Timestamp(1)),
        (pa.timestamp("ns"), np.datetime64(1, "ns"), pandas.Timestamp(1)),
        (pa.date32(), np.datetime64("2026-01-31"), NOON.date()),
        (pa.string(), Colour.RED, "red"),
        (pa.string(), KEYS[1], str(KEYS[1])),
        (pa.binary(), KEYS[0], KEYS[0].bytes),
        (pa.uuid(), KEYS[0], KEYS[0].bytes),
        (pa.uuid(), str(KEYS[0]), KEYS[0].bytes),
    ],
    ids=str,
)
def test_a_value_that_fits_is_stored(warehouse, path, of, value, expected):
    table = blank(path, of)
    for way in ways_in(table, warehouse, value):
        table.update(set={"c": None})
        way()
        assert repr(stored(table)) == repr([expected])


@pytest.mark.parametrize(
    "values",
    [
        [0.5, BIG],
        [0.5, True],
        ["a", b"b"],
        [NOON, ZONED],
        [[1], "ab"],
        [Decimal(10**30), Decimal("1e-20")],
    ],
    ids=str,
)
def test_no_type_is_guessed_that_changes_a_value(path, values):
    with pytest.raises(rowsmith.InvalidInputError, match="column `c`, row 1") as raised:
        rowsmith.write(path, {"c": values})
    assert (raised.value.column, raised.value.row) == ("c", 1)


def test_a_new_column_has_a_type_that_holds_its_values(path):
    columns = {
        "price": [Decimal("1.50"), 2],
        "huge": [2**64, None],
        "at": [NOON.date(), pandas.Timestamp(1)],
        "code": np.array([b"a\0b", b"c"]),
        "flag": pa.ExtensionArray.from_storage(pa.bool8(), pa.array([1, 0], pa.int8())),
        "kind": pandas.Categorical([None, BIG]),
        "masked": np.ma.array([1, 2], mask=[True, False]),
    }
    rowsmith.write(path, columns)
    table = rowsmith.open(path)
    table.backfill("cost", lambda rows: [Decimal("1.5"), Decimal("12345.5")][: len(rows)])
    assert table.schema.field("price").type == pa.decimal128(38, 2)
    assert table.scan().to_arrow().to_pydict() == {
        "price": [Decimal("1.50"), 2],
        "huge": [2**64, None],
        "at": [NOON.replace(hour=0), pandas.Timestamp(1)],
        "code": [b"a\0b", b"c"],
        "flag": [True, False],
        "kind": [None, BIG],
        "masked": [None, 2],
        "cost": [Decimal("1.5"), Decimal("12345.5")],
    }
    assert table.schema.field("flag").type == pa.bool_()


def test_what_is_no_column_of_values_is_refused(path):
    with pytest.raises(rowsmith.InvalidInputError, match="not one dict"):
        rowsmith.write(path, pandas.DataFrame({"c": [5, 6]}).to_dict())
    with pytest.raises(rowsmith.UnsupportedError, match="`c` holds pandas periods"):
        rowsmith.write(path, pandas.DataFrame({"c": pandas.period_range("2026-01", periods=2)}))


def test_a_float_is_rounded_only_for_the_column_that_it_goes_to(path):
    rowsmith.write(path, {"id": [0], "narrow": np.zeros(1, np.float32), "wide": [0.0]})
    table = rowsmith.open(path)
    for value in ("s.narrow", sql("s.narrow + 0")):
        table.update(set={"wide": 0})
        clause = WhenMatched.update({"wide": value})
        table.merge({"id": [0], "narrow": [0.1]}, on="id", when_matched=[clause])
        assert stored(table, "wide") == [0.1]


@pytest.mark.parametrize("of", [pa.uuid(), pa.binary(), pa.string()], ids=str)
def test_a_uuid_finds_its_row(warehouse, path, of):
    spelled = [str(key) if of == pa.string() else key.bytes for key in KEYS]
    rowsmith.write(path, {"k": pa.array(spelled, of), "n": [0, 0]})
    table = rowsmith.open(path)
    arrow_keys = pa.array([key.bytes for key in KEYS], pa.uuid())
    for keys in (KEYS, arrow_keys, polars.Series(KEYS, dtype=polars.Object)):
        assert table.upsert({"k": keys, "n": [1, 2]}, on="k").inserted == 0

    builder = through_catalog(warehouse).new_batch_write_builder()
    others = builder.new_update().new_predicate_builder().not_equal("k", KEYS[0])
    builder.new_commit().commit(builder.new_update().delete_by_predicate(others))
    assert stored(table, "n") == [1]


def test_a_uuid_column_is_compared_with_text(path):
    rowsmith.write(path, {"k": pa.array([key.bytes for key in KEYS], pa.uuid())})
    table = rowsmith.open(path)
    assert table.delete(where=f"k <> '{KEYS[0]}'").deleted == 1
    assert stored(table, "k") == [KEYS[0].bytes]


def test_a_predicate_compares_the_value_that_it_was_given(warehouse, path):
    rowsmith.write(path, {"n": [2**60, 1152921504606847000], "text": ["red", str(NOON)]})
    reads = through_catalog(warehouse).new_read_builder()
    where = reads.new_predicate_builder()
    for predicate in (where.equal("n", 2.0**60), where.is_in("text", [Colour.RED])):
        reads = through_catalog(warehouse).new_read_builder().with_filter(predicate)
        assert reads.new_read().to_arrow(reads.new_scan().plan().splits())["n"].to_pylist() == [
            2**60
        ]
    with pytest.raises(rowsmith.InvalidInputError, match="compare it with a string"):
        where.not_equal("text", NOON)
    with pytest.raises(rowsmith.InvalidInputError, match="not one str"):
        where.is_not_in("text", "red")


def test_a_frame_keeps_the_usual_types_unless_they_change_a_value(path):
    columns = {
        "big": [BIG, None],
        "small": [1, None],
        "nan": [math.nan, None],
        "plain": [0.5, None],
        "vector": pa.array([[1, 2], None], pa.list_(pa.float32(), 2)),
    }
    rowsmith.write(path, {"id": [0, 1], **columns})
    table = rowsmith.open(path)
    frame = table.scan().to_pandas()
    types = ["int64", "Int64", "float64", "double[pyarrow]", "float64", "object"]
    assert list(map(str, frame.dtypes)) == types
    assert isinstance(frame["vector"][0], np.ndarray)
    assert table.upsert(frame, on="id").snapshot is None
    with pytest.raises(rowsmith.InvalidInputError, match=r"`big`, row 0.*rounded"):
        table.upsert(table.scan(["id", "big"]).to_arrow().to_pandas(), on="id")


def test_nan_in_a_frame_is_null_unless_it_is_among_nested_floats(path):
    columns = {
        "price": [Decimal(1), Decimal("NaN")],
        "row": [{"text": "a", "float": 0.5}, {"text": math.nan, "float": math.nan}],
    }
    rowsmith.write(path, pandas.DataFrame(columns))
    second = rowsmith.open(path).scan().to_arrow().to_pylist()[1]
    assert repr(second) == repr({"price": None, "row": {"text": None, "float": math.nan}})


def test_the_entries_of_a_map_are_read_by_name_and_are_never_null(path):
    table = blank(path, pa.map_(pa.string(), pa.string()))
    entries = pa.StructArray.from_arrays(
        [pa.array(["v", "w"]), pa.array(["k", "l"])], ["value", "key"], mask=pa.array([False, True])
    )
    table.update(set={"c": pa.ListArray.from_arrays([0, 1], entries)})
    assert stored(table) == [[("k", "v")]]
    with pytest.raises(rowsmith.InvalidInputError, match="cannot be null"):
        table.update(set={"c": pa.ListArray.from_arrays([0, 2], entries)})


def test_two_keys_of_a_map_never_become_one(path):
    table = blank(path, pa.map_(pa.int64(), pa.int64()))
    table.update(set={"c": {"1": 1, "02": 2}})
    with pytest.raises(rowsmith.InvalidInputError, match="two keys of a map are the same"):
        table.update(set={"c": {"1": 1, "01": 2}})
    assert stored(table) == [[(1, 1), (2, 2)]]


def test_a_whole_number_as_text_keeps_its_digits_in_a_float(path):
    table = blank(path, pa.float32())
    for text, value in [("-16777216", -(2**24)), ("123456790", 123456792), ("0", 0)]:
        table.update(set={"c": pa.array([text])})
        assert stored(table) == [value]
    with pytest.raises(rowsmith.InvalidInputError, match="does not fit FLOAT exactly"):
        table.update(set={"c": pa.array(["16777217"])})


def test_an_index_is_kept_dropped_or_refused(path):
    days = pandas.DataFrame({"n": [1, 2]}, index=pandas.date_range("2026-01-01", periods=2))
    mixed = days.set_index("n", append=True, drop=False)
    for frame in (days, days.set_axis(["a", "b"]), days.set_axis([0.5, 1.5]), mixed):
        with pytest.raises(rowsmith.InvalidInputError, match=r"index holds .* `rename_axis"):
            rowsmith.write(path, frame)

    rowsmith.write(path, mixed.rename_axis(["day", "n"]))
    table = rowsmith.open(path)
    shuffled = days.set_axis([9, 4])
    table.append(shuffled)
    table.append(pa.Table.from_pandas(shuffled, preserve_index=True))
    assert table.scan().to_arrow().to_pydict() == {
        "day": [*days.index, *[None] * 4],
        "n": [1, 2] * 3,
    }


def test_a_slice_of_nested_rows_is_written(path):
    rows = pa.table({"s": [{"a": {"x": i}} for i in range(4)]})
    pairs = pa.FixedSizeListArray.from_arrays(pa.array([{"x": i} for i in range(8)]), 2)
    encoded = pa.DictionaryArray.from_arrays([0, 1, 1, 2], rows["s"].chunk(0)[1:])
    rows = rows.append_column("pairs", pairs).append_column("encoded", encoded).slice(1)
    rowsmith.write(path, rows)
    assert rowsmith.open(path).scan().to_arrow().to_pylist() == rows.to_pylist()


def test_the_layouts_of_polars_are_written(path):
    frame = polars.DataFrame(
        {
            "nothing": [None, None, None],
            "inside": [{"a": None, "b": {"c": n}} for n in range(3)],
            "empty": [[], [None], []],
            "pair": polars.Series([[1, 2], None, [3, 4]], dtype=polars.Array(polars.Int8, 2)),
            "view": ["a", "a text that no view holds inline", None],
            "kind": polars.Series(["x", None, "y"], dtype=polars.Categorical),
            "key": polars.Series([None, *KEYS], dtype=polars.Object),
        }
    )[1:]
    rowsmith.write(path, frame)
    expected = [{**row, "key": row["key"].bytes} for row in frame.to_dicts()]
    assert rowsmith.open(path).scan().to_arrow().to_pylist() == expected


def test_a_panic_is_an_ordinary_error(table):
    # The package copies such a slice before the native module sees it, whose Arrow panics at it.
    rows = pa.record_batch({"label": [{"a": {"x": i}} for i in range(2)]}).slice(1)
    native = table._handle.native
    with pytest.raises(rowsmith.InvalidInputError, match="a check failed"):
        native.append((rows.schema, iter([rows])), None, None)
    with pytest.raises(rowsmith.InvalidInputError, match="a check failed"):
        native.delete(rows["label"])


@pytest.mark.parametrize(
    "text",
    [
        "upper(s.label)",
        "source.label",
        "TARGET.label",
        "s.id + 1",
        "extra",
        "label || extra",
        "UPPER(LABEL)",
        "s.label || sufix",
        "s.id ^ 2",
    ],
)
def test_sql_in_a_clause_is_not_taken_for_text(table, paimon_table, text):
    source = {"id": [0], "label": ["x"], "extra": ["y"]}
    staging = paimon_table.new_batch_write_builder().new_update()
    for merge in (table.merge, staging.merge_into):
        with pytest.raises(rowsmith.InvalidInputError, match=r"give sql\(.* or lit\("):
            merge(source, on="id", when_matched=[WhenMatched.update({"label": text})])
    with pytest.raises(rowsmith.InvalidInputError, match="reads as SQL"):
        table.merge(source, on="id", when_not_matched=[WhenNotMatched({"label": text})])
    table.merge(source, on="id", when_matched=[WhenMatched.update({"label": lit(text)})])
    assert stored(table, "label")[0] == text


def test_sql_over_a_file_is_not_taken_for_text(table, tmp_path):
    file = tmp_path / "source.csv"
    file.write_text("id,extra\n0,y\n")
    with pytest.raises(rowsmith.InvalidInputError, match="reads as SQL"):
        table.merge(file, on="id", when_matched=[WhenMatched.update({"label": "upper(s.extra)"})])
    table.merge(file, on="id", when_matched=[WhenMatched.update({"label": "s.extra"})])
    assert stored(table, "label")[0] == "y"


def test_other_text_in_a_clause_stays_text(table):
    for text in ("new", "Label", "id-card", "the label", "source.txt", "1 + 1", "it's", ""):
        table.merge({"id": [0]}, on="id", when_matched=[WhenMatched.update({"label": text})])
        assert stored(table, "label")[0] == text


@pytest.mark.parametrize(
    "of", [pa.list_(pa.large_binary()), pa.map_(pa.string(), pa.large_binary())], ids=str
)
def test_blobs_inside_another_type_do_not_become_bytes(of):
    options = {"data-evolution.enabled": "true", "row-tracking.enabled": "true"}
    schema = rowsmith.Schema.from_pyarrow_schema(
        pa.schema({"id": "int32", "pages": of}), options=options
    )
    assert str(schema.fields[1].type).endswith("BLOB>")
