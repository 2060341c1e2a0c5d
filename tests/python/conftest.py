import signal

import pytest
import servers

import rowsmith


@pytest.fixture(params=["native", "fallback"])
def executor(request):
    return request.param


@pytest.fixture
def warehouse(tmp_path):
    """Every table in its database `db` is verified when the test ends."""
    yield tmp_path
    for schemas in tmp_path.glob("db.db/*/schema"):
        assert rowsmith.open(schemas.parent).verify() == []


@pytest.fixture
def path(warehouse):
    return warehouse / "db.db/t"


@pytest.fixture
def table(path, executor):
    """Row ids 0 to 2."""
    rowsmith.write(path, {"id": [0, 1, 2], "label": ["cat", "dgo", "spam"]})
    return rowsmith.open(path, executor=executor)


@pytest.fixture
def paimon_table(table, warehouse, executor):
    """The same table, through PyPaimon's API."""
    options = {"warehouse": str(warehouse), "rowsmith.executor": executor}
    return rowsmith.CatalogFactory.create(options).get_table("db.t")


@pytest.fixture
def rest(tmp_path):
    with servers.serving(tmp_path / "served") as server:
        yield server


@pytest.fixture
def s3():
    return servers.Minio()


@pytest.fixture
def ctrl_c():
    """A shell starts background jobs with the signal ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)
