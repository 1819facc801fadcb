"""One served network of two subnets. Only the second's certificates carry a delegation."""

import cbor2
import httpx
import pytest

from cannery import Identity, connect
from cannery_emulator import control
from cannery_emulator.plan import Plan, SubnetPlan
from support.certified import WEBSITE
from support.envelopes import Key
from support.tally import tally


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two-subnets") / "network"
    yield control.start(folder, 0, Plan((SubnetPlan(),) * 2)).url
    control.stop(folder)


@pytest.fixture(scope="session")
def http(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
        yield client


@pytest.fixture(scope="session")
def root_key(http):
    return cbor2.loads(http.get("/api/v2/status").content)["root_key"]


@pytest.fixture(scope="session")
def controller():
    return Key()


@pytest.fixture(scope="session")
def net(url, controller):
    return connect(url, identity=Identity.from_pem(controller.pem()))


@pytest.fixture
def kv(net):
    return net.deploy(tally(), subnet=net.subnets[1])


@pytest.fixture(scope="session")
def site(net):
    return net.deploy(WEBSITE, subnet=net.subnets[1])
