import pytest

from cannery import Network
from support.canisters import build_rust
from support.puppet import Puppet


@pytest.fixture(scope="session")
def puppet_wasm(cargo_env):
    return build_rust("puppet", cargo_env)


@pytest.fixture(scope="session")
def courier_wasm(cargo_env):
    return build_rust("courier", cargo_env)


@pytest.fixture(scope="session")
def puppets(puppet_wasm):
    """A network with three puppets, which every test forks."""
    net = Network(backtraces=False)
    return net, [net.deploy(puppet_wasm, [], cycles=10**15) for _ in range(3)]


@pytest.fixture
def net(puppets):
    return puppets[0].fork()


@pytest.fixture
def a(net, puppets):
    return Puppet(net.canister(puppets[1][0]))


@pytest.fixture
def b(net, puppets):
    return Puppet(net.canister(puppets[1][1]))


@pytest.fixture
def c(net, puppets):
    return Puppet(net.canister(puppets[1][2]))


@pytest.fixture
def deploy(puppet_wasm):
    """One more puppet, on any network."""
    return lambda net, *script, **options: Puppet(net.deploy(puppet_wasm, list(script), **options))
