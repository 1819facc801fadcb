import pytest

from api.canisters import COUNTER
from cannery import Network


@pytest.fixture
def net():
    with Network() as net:
        yield net


@pytest.fixture
def counter(net):
    return net.deploy(COUNTER, 0)
