"""In every form, a value of any type is stored exactly or refused, and comes back unchanged."""

import dataclasses
from random import Random

import pandas
import polars
import pyarrow as pa
import pytest
from random_values import is_kept, random_type, random_value, relative

import rowsmith
from rowsmith.table.row.generic_row import GenericRow

SEEDS = range(24)
IDS = list(range(5))


@dataclasses.dataclass
class Case:
    """Values for the column `c`, as Python has them and as Arrow does."""

    table: rowsmith.Table
    paimon_table: object
    values: list
    sliced: pa.Array

    @property
    def chunked(self):
        return pa.chunked_array([self.sliced[:2], self.sliced[2:2], self.sliced[2:]])

    @property
    def arrow(self):
        return pa.table({"id": IDS, "c": self.chunked})


class Stream:
    """Offers nothing but the Arrow C stream interface."""

    def __init__(self, rows):
        self.__arrow_c_stream__ = rows.__arrow_c_stream__


def as_lists(case):
    case.table.append({"id": IDS, "c": case.values}, overwrite=True)


def as_parts(case):
    parts = ({"id": [id], "c": [value]} for id, value in enumerate(case.values))
    case.table.append(parts, overwrite=True)


def as_arrow_scalars(case):
    case.table.upsert({"id": IDS, "c": list(case.sliced)}, on="id")


def as_arrow(case):
    case.table.upsert(case.arrow, on="id")


def as_stream(case):
    case.table.append(Stream(case.arrow), overwrite=True)


def as_arrow_frame(case):
    frame = pandas.DataFrame({"id": IDS, "c": pandas.arrays.ArrowExtensionArray(case.chunked)})
    case.table.upsert(frame, on="id")


def as_array(case):
    case.table.update(set={"c": case.sliced})


def as_constants(case):
    for id, value in enumerate(case.values):
        case.table.update(set={"c": value}, where=f"id = {id}")


def as_callback(case):
    case.table.backfill(
        "c", lambda rows: [case.values[id] for id in rows["id"].to_pylist()], read_columns="id"
    )


def as_merge_source(case):
    clause = rowsmith.WhenMatched.update({"c": "s.new"})
    case.table.merge({"id": IDS, "new": case.values}, on="id", when_matched=[clause])


def as_generic_rows(case):
    builder = case.paimon_table.new_batch_write_builder()
    rows = [GenericRow(list(row), case.paimon_table.fields) for row in enumerate(case.values)]
    builder.new_commit().commit(builder.new_update().upsert_by_key(rows, ["id"]))


def as_batches(case):
    builder = case.paimon_table.new_batch_write_builder().overwrite()
    writer = builder.new_write()
    try:
        for batch in case.arrow.to_batches():
            writer.write_arrow_batch(batch)
        builder.new_commit().commit(writer.prepare_commit())
    finally:
        writer.close()


FORMS = [
    as_lists,
    as_parts,
    as_arrow_scalars,
    as_arrow,
    as_stream,
    as_arrow_frame,
    as_array,
    as_constants,
    as_callback,
    as_merge_source,
    as_generic_rows,
    as_batches,
]


def blank(path, of):
    rows = pa.table({"id": IDS, "c": pa.nulls(len(IDS), of)})
    rowsmith.write(path, rows, options={"rowsmith.fsync": False}, overwrite=True)


def random_case(random, warehouse, of):
    values = [random_value(random, of) for _ in range(len(IDS) + 2)]
    catalog = rowsmith.CatalogFactory.create({"warehouse": str(warehouse)})
    table = rowsmith.open(warehouse / "db.db/t")
    return Case(table, catalog.get_table("db.t"), values[1:-1], pa.array(values, of)[1:-1])


def assert_kept(case, what):
    stored = case.table.scan().to_arrow().sort_by("id")["c"]
    for given, found in zip(case.values, stored.to_pylist(), strict=True):
        assert is_kept(given, found, stored.type), f"{what}: {given!r} became {found!r}"


@pytest.mark.parametrize("seed", SEEDS)
def test_values_of_the_columns_type_are_stored_in_every_form(warehouse, path, seed):
    random = Random(seed)
    of = random_type(random)
    blank(path, of)
    for form in FORMS:
        case = random_case(random, warehouse, of)
        form(case)
        assert_kept(case, f"{of} {form.__name__}")


@pytest.mark.parametrize("seed", SEEDS)
def test_values_of_another_type_are_stored_exactly_or_refused(warehouse, path, seed):
    random = Random(seed + 1000)
    of = random_type(random, depth=seed % 3)
    blank(path, of)
    for form in FORMS:
        other = relative(random, of)
        case = random_case(random, warehouse, other)
        try:
            form(case)
        except rowsmith.InvalidInputError as error:
            assert "`c`" in str(error) or "`new`" in str(error)
        else:
            assert_kept(case, f"{other} into {of} {form.__name__}")


@pytest.mark.parametrize("seed", SEEDS)
def test_what_a_scan_gives_can_be_upserted_back(warehouse, path, seed):
    random = Random(seed + 2000)
    types = {
        name: random_type(random, depth)
        for name, depth in zip("uvwxyz", [0, 0, 1, 1, 2, 3], strict=True)
    }
    for ids in (IDS[:2], IDS[2:]):
        columns = {n: pa.array([random_value(random, t) for _ in ids], t) for n, t in types.items()}
        rowsmith.write(path, {"id": ids, **columns}, options={"rowsmith.fsync": False})
    table = rowsmith.open(path)
    catalog = rowsmith.CatalogFactory.create({"warehouse": str(warehouse)})
    builder = catalog.get_table("db.t").new_read_builder()
    splits = builder.new_scan().plan().splits()
    scan = table.scan()
    before = repr(scan.to_arrow().to_pylist())

    read = builder.new_read()
    handed_out = [scan, scan.to_arrow(), scan.to_pandas()]
    handed_out += [read.to_arrow(splits), read.to_pandas(splits)]
    # Polars 1.32 itself makes an empty map of a null one.
    maps = [name for name, of in types.items() if "map<" in str(of)]
    handed_out.append(polars.DataFrame(scan).drop(maps))
    for rows in handed_out:
        table.upsert(rows if rows is scan else rows[1:], on="id")
        assert repr(table.scan().to_arrow().to_pylist()) == before, f"{types} {type(rows)}"
