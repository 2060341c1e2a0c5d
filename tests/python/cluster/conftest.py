import importlib

import pytest
from local_ray import local_ray


@pytest.fixture(scope="session")
def ray():
    with local_ray() as module:
        yield module


@pytest.fixture
def on_ray(ray):
    return importlib.import_module("rowsmith.ray")


@pytest.fixture
def catalog(warehouse, executor):
    return {"warehouse": str(warehouse), "rowsmith.executor": executor}
