import pytest

from cannery.flow import Runtime
from support.ray_cluster import ray_cluster


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Each test has an empty store as the user's own."""
    monkeypatch.setenv("CANNERY_JOBS_DIR", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture
def runtime(store):
    with Runtime() as runtime:
        yield runtime


@pytest.fixture(scope="module")
def cluster():
    with ray_cluster(nodes=3) as cluster, pytest.MonkeyPatch.context() as patch:
        for name, value in cluster.env.items():
            patch.setenv(name, value)
        yield cluster
