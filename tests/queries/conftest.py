import pytest

from cannery import Network
from support.canisters import build_rust
from support.puppet import Puppet


@pytest.fixture(scope="session")
def puppet_wasm(cargo_env):
    return build_rust("puppet", cargo_env)


@pytest.fixture
def cast(puppet_wasm):
    """A new network with those options, and that many puppets on it."""

    def cast(count, **options):
        net = Network(**options)
        return net, *(Puppet(net.deploy(puppet_wasm, [], cycles=10**15)) for _ in range(count))

    return cast
