"""The calls of PyPaimon's builders that run on Ray."""

import numpy as np
import pyarrow as pa
import pytest
from either_package import contents, created

import rowsmith
from rowsmith.utils.range import Range

OPTIONS = {"row-tracking.enabled": True, "data-evolution.enabled": True}


def test_a_writer_overwrites_a_partition_and_a_reader_gives_its_ranges(ray, on_ray, warehouse):
    rows = pa.table({"id": [0, 1, 2], "p": ["a", "a", "b"], "b": [b"x", None, b"zzz"]})
    rows = rows.set_column(2, "b", rows["b"].cast(pa.large_binary()))
    options = OPTIONS | {"dynamic-partition-overwrite": False}
    table = created("rowsmith", warehouse, rows.schema, partition_keys=["p"], options=options)
    table.new_batch_write_builder().new_write().write_ray(ray.data.from_arrow(rows))
    writer = table.new_batch_write_builder().overwrite({"p": "b"}).new_write()
    writer.write_ray({"id": [3], "p": ["b"], "b": [b"yy"]})
    assert contents(table)["id"] == [0, 1, 3]

    def sizes(rows, blobs, factor):
        assert rows.column_names == ["id", "p"]
        return {"id": rows["id"].to_numpy(), "n": [factor * len(b or b"") for b in blobs["b"]]}

    builder = table.copy({"blob-as-descriptor": True}).new_read_builder()
    dataset = builder.new_read().to_ray(
        builder.new_scan().with_row_ranges([Range(1, 9)]).plan().splits()
    )
    mapped = on_ray.map_with_blobs(dataset, "b", sizes, fn_kwargs={"factor": 10})
    assert sorted((row["id"], row["n"]) for row in mapped.take_all()) == [(1, 0), (3, 20)]
    with pytest.raises(rowsmith.InvalidInputError, match="some of the blob columns"):
        on_ray.map_with_blobs(dataset, "p", sizes)


def test_arrays_of_differing_lengths_are_lists(ray, on_ray, warehouse):
    schema = pa.schema({"id": pa.int64(), "tokens": pa.list_(pa.int64())})
    table = created("rowsmith", warehouse, schema)
    dataset = ray.data.from_arrow(pa.table({"id": [1, 2]})).map_batches(
        lambda rows: {**rows, "tokens": [np.arange(n) for n in rows["id"]]}
    )
    assert "Variable" in type(dataset.schema().types[1]).__name__
    on_ray.write_paimon(dataset, "db.t", {"warehouse": str(warehouse)})
    assert contents(table)["tokens"] == [[0], [0, 1]]


def test_a_class_takes_the_remote_arguments_of_a_task(on_ray, warehouse, path):
    class Twice:
        def __call__(self, rows):
            return [2 * n for n in rows["id"].to_pylist()]

    rowsmith.write(path, {"id": [1, 2]})
    arguments = {"num_cpus": 1, "max_retries": 1, "retry_exceptions": True, "max_calls": 1}
    options = {"read_columns": "id", "type": "INT", "concurrency": 1, "ray_remote_args": arguments}
    on_ray.backfill(str(path), "n", Twice, {}, **options)
    assert rowsmith.open(path).scan().to_arrow()["n"].to_pylist() == [2, 4]
