"""Values pass through the same conversion on a cluster as locally."""

import pandas
import pyarrow as pa
import pytest

import rowsmith
from rowsmith import WhenMatched

TYPES = {"id": pa.int64(), "label": pa.string(), "tags": pa.map_(pa.int8(), pa.float32())}


@pytest.fixture
def options(warehouse, path):
    rowsmith.write(path, pa.schema(TYPES).empty_table())
    return {"warehouse": str(warehouse)}


def test_python_values_are_stored_exactly_or_refused(ray, on_ray, options, path):
    table = rowsmith.open(path)
    on_ray.write_paimon({"id": [2**53 + 1], "tags": [{1: 0.5}]}, "db.t", options)
    on_ray.backfill("db.t", "tags", lambda rows: [{2: 1.5}] * len(rows), options)
    expected = [{"id": 2**53 + 1, "label": None, "tags": [(2, 1.5)]}]
    assert table.scan().to_arrow().to_pylist() == expected

    rounded = ray.data.from_pandas(pandas.DataFrame({"id": [float(2**53 + 1)]}))
    with pytest.raises(rowsmith.InvalidInputError, match="may be a rounded number"):
        on_ray.upsert("db.t", rounded, options, on="id")


def test_sql_in_a_clause_is_not_taken_for_text(ray, on_ray, options):
    source = ray.data.from_arrow(pa.table({"id": [1], "name": ["x"]}))
    clause = WhenMatched.update({"label": "upper(name)"})
    with pytest.raises(rowsmith.InvalidInputError, match="reads as SQL"):
        on_ray.merge_into("db.t", source, options, on="id", when_matched=[clause])
