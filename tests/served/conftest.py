import httpx
import pytest

from cannery import Identity, connect
from cannery_emulator import control
from support.tally import tally


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    """One network for the tests that can share one. Each deploys canisters of its own."""
    folder = tmp_path_factory.mktemp("network")
    yield control.start(folder, 0).url
    control.stop(folder)


@pytest.fixture
def owner():
    return Identity()


@pytest.fixture
def net(url, owner):
    return connect(url, identity=owner)


@pytest.fixture
def kv(net):
    return net.deploy(tally())


@pytest.fixture(scope="session")
def http(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
        yield client


@pytest.fixture
def folder(tmp_path):
    """The state folder of a network that is running for this test alone."""
    control.start(tmp_path, 0)
    yield tmp_path
    control.stop(tmp_path)
