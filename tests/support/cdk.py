"""The canisters in tests/canisters/cdk, each deployed once."""

from functools import cache
from pathlib import Path

from cannery import Network

SOURCES = Path(__file__).parents[1] / "canisters" / "cdk"
PROBE = SOURCES / "probe.py"


@cache
def _deployed():
    net = Network()
    return net, net.deploy(PROBE, "hello"), net.deploy(PROBE, "peer")


def probes():
    """A network of its own, and two copies of probe.py on it."""
    net, *canisters = _deployed()
    fork = net.fork()
    return fork, *map(fork.canister, canisters)


def log_of(net, canister):
    return "\n".join(map(str, net.logs(canister)))
