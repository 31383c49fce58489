import os

# Test workers share the cores, and so do the processes that they start.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.pop("MLFLOW_TRACKING_URI", None)

import pytest
from helpers import HILLS, SHORT_SITE, SPLIT, Project
from hypothesis import settings

import windexp.tracking  # noqa: F401  (turns MLflow's telemetry off before any test imports it)
from windexp.data.simulated.hills import SimulatedTerrain
from windexp.data.simulated.weather import Simulated
from windexp.samples.asof import AsOf, Schema
from windexp.samples.dataset import Dataset
from windexp.samples.history import History

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tables():
    return Simulated(**SHORT_SITE).read()


@pytest.fixture(scope="session")
def hills():
    return SimulatedTerrain(**HILLS).read()


@pytest.fixture(scope="session")
def dataset(tables):
    return Dataset(History(AsOf(tables, Schema.of(tables, 6, 2))), SPLIT)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    from windexp.tracking.store import Store

    return Store(f"sqlite:///{tmp_path_factory.mktemp('store')}/mlflow.db", create=True).file


@pytest.fixture
def project(tmp_path, empty_store, tables):
    """A working folder with an empty store, and the short simulated site as a user's files."""
    return Project(tmp_path, tables, empty_store)
