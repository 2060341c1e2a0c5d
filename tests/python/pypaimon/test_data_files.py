"""Other readers on the codecs, pages and indexes that a table's options ask for."""

import pytest
from either_package import contents, opened
from manual import run_examples

import rowsmith

V2_WITH_BLOOMS = {
    "parquet.writer.version": "v2",
    "parquet.bloom.filter.enabled": "true",
    "parquet.page.row.count.limit": "100",
}


@pytest.mark.parametrize(
    "options",
    [
        *({"file.format": "orc", "orc.compress": codec} for codec in ["zlib", "snappy", "lz4"]),
        *({"file.format": "avro", "avro.codec": codec} for codec in ["bzip2", "xz"]),
        V2_WITH_BLOOMS,
        V2_WITH_BLOOMS | {"parquet.enable.dictionary": "false"},
        {"file-index.bitmap.columns": "label", "file-index.bloom-filter.columns": "id"},
    ],
    ids=str,
)
def test_pypaimon_reads_a_changed_table(options, warehouse, path):
    rows = {"id": list(range(500)), "label": [f"v{n % 9}" if n % 7 else None for n in range(500)]}
    rowsmith.write(path, rows, options=options)
    rowsmith.open(path).update(set={"label": "new"}, where="id = 250")
    rows["label"][250] = "new"
    assert contents(opened("pypaimon", warehouse)) == rows


def test_the_example_of_file_indexes_runs(warehouse):
    run_examples("docs/file-indexes.md", warehouse)
