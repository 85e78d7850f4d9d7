"""One cluster for all the tests that need one."""

from importlib.util import find_spec

import pytest

from tests.executors.cluster.cluster import Cluster
from tests.executors.cluster.network import unavailable


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    if why := unavailable() if find_spec("ray") else "Ray is not installed":
        pytest.skip(why)
    made = Cluster(tmp_path_factory.getbasetemp())
    try:
        made.start()
        yield made
    finally:
        made.close()


@pytest.fixture
def remote(cluster, tmp_path):
    """A project whose runs use the cluster."""
    with cluster.project(tmp_path / tmp_path.name) as project:
        yield project
