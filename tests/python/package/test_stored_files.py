"""Files, folders and patterns on an object store, which must give what local ones give."""

import gzip
import random
import resource
import subprocess
import sys

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
import servers

import rowsmith

FILES = {
    "export/_SUCCESS": b"",
    "export/_temporary/0/part.csv": b"id\n9\n",
    "export/site=a%2Fb/.part.csv.crc": b"crc\0",
    "export/site=a%2Fb/part.csv": b"id\n1\n",
    "export/site=n/empty.csv": b"",
    "export/site=n/part.csv": b"id\n2\n",
    "export-old/part.csv": b"id\n8\n",
    "odd[1].csv.gz": gzip.compress(b"id\n7\n"),
    "mixed/a.csv": b"id\n1\n",
    "mixed/README.md": b"Rows\n",
    "lake/t/_delta_log/0.json": b"{}\n",
    "bad/part.csv": b"id\n1\n2,3\n",
}
BOTH = [{"id": 1, "site": "a/b"}, {"id": 2, "site": "n"}]


class Store(servers.Minio):
    def __init__(self):
        super().__init__()
        endpoint = self.options["s3.endpoint"]
        self.options["fs.s3a.metadata_endpoint"] = endpoint
        self._files = pyarrow.fs.S3FileSystem(
            access_key=self.options["s3.access-key"],
            secret_key=self.options["s3.secret-key"],
            endpoint_override=endpoint,
            region="us-east-1",
        )

    def save(self, name, content):
        key = f"{self.directory.removeprefix('s3://')}/{name}"
        with self._files.open_output_stream(key, compression=None) as file:
            file.write(content)


@pytest.fixture(scope="module")
def store():
    store = Store()
    for name, content in FILES.items():
        store.save(name, content)
    return store


@pytest.fixture(params=["local", "store"])
def root(request, store, tmp_path):
    if request.param == "store":
        return store.directory
    for name, content in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    return f"file://{tmp_path}"


@pytest.mark.parametrize(
    ("given", "rows"),
    [
        ("export", BOTH),
        ("export/*", BOTH),
        ("export/*/*.csv", BOTH),
        ("export/**/*.csv", BOTH),
        ("**/site=?", BOTH[1:]),
        ("export/site=n/part.csv", BOTH[1:]),
        ("export/_temporary/*/*.csv", [{"id": 9}]),
        ("odd[1].csv.gz", [{"id": 7}]),
    ],
)
def test_a_path_stands_for_its_files(path, store, root, given, rows):
    rowsmith.write(path, f"{root}/{given}", options=store.options)
    assert rowsmith.open(path).scan().to_arrow().to_pylist() == rows


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("mixed", "files of several kinds"),
        ("lake", "lake/t is a Delta table"),
        ("export/*.tsv", "there is no file to load"),
        ("bad", "bad/part.csv: line 3 has 2 cells"),
    ],
)
def test_what_is_wrong_is_named(path, store, root, given, words):
    with pytest.raises(ValueError, match=words):
        rowsmith.write(path, f"{root}/{given}", options=store.options)


def test_a_file_of_several_pieces_arrives_whole(path, store):
    seeded = random.Random(1)
    rows = pa.table({"noise": [seeded.randbytes(1 << 20) for _ in range(17)]})
    content = pa.BufferOutputStream()
    pq.write_table(rows, content, compression="none")
    store.save("large.parquet", content.getvalue())
    rowsmith.write(path, f"{store.directory}/large.parquet", options=store.options)
    assert rowsmith.open(path).scan().to_arrow() == rows


def test_the_command_and_an_open_table_reach_the_store_with_their_options(path, store):
    rowsmith.write(path, {"id": [1, 2, 8], "site": ["x", "x", "x"]})
    flags = [f"--option={key}={value}" for key, value in store.options.items()]
    upsert = ["upsert", path, f"{store.directory}/export", "--on=id", *flags]
    subprocess.run([sys.executable, "-m", "rowsmith", *upsert], check=True)
    table = rowsmith.open(path, options=store.options)
    table.delete(keys=f"{store.directory}/export-old")
    assert table.scan().to_arrow().to_pylist() == BOTH


def test_a_folder_may_hold_more_packed_files_than_a_process_can_open(path, tmp_path):
    (tmp_path / "many").mkdir()
    for number in range(200):
        (tmp_path / f"many/{number:03}.csv.gz").write_bytes(gzip.compress(b"id\n%d\n" % number))
    subprocess.run(
        [sys.executable, "-m", "rowsmith", "write", path, tmp_path / "many"],
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)),
    )
    assert rowsmith.open(path).scan().to_arrow()["id"].to_pylist() == list(range(200))
