"""Shorthand for tests of the platform."""

import re
from contextlib import contextmanager

import pytest

from cannery import Principal, Reject

M, B, T = 10**6, 10**9, 10**12
KIB, MIB, GIB = 2**10, 2**20, 2**30
PAGE = 64 * KIB
SECOND = 10**9
DAY = 86_400

ALICE = Principal.named("alice")
OWNER = Principal.named("default")


def canister_id(index):
    return Principal.from_bytes(index.to_bytes(8, "big") + b"\1\1")


# In the subnet's ranges but never created, and in no subnet's ranges.
ABSENT = canister_id(0xFFFF_FFF0)
UNROUTABLE = Principal.from_bytes(b"\xff" * 7 + b"\1")


@contextmanager
def rejected(error_code, text=""):
    """Expects a reject whose message contains `text`. An int is a reject code."""
    with pytest.raises(Reject, match=re.escape(text) or None) as caught:
        yield caught
    if isinstance(error_code, int):
        assert caught.value.code == error_code, caught.value
    else:
        assert (caught.value.error_code, caught.value.code) == (error_code, int(error_code[3]))


def about(canister, **fields):
    """The argument of a management method."""
    return {"canister_id": canister.__principal__(), **fields}


def create(net, cycles=100 * T, **settings):
    """An empty canister that has exactly `cycles`."""
    request = {"amount": cycles, "settings": settings}
    return net.management.provisional_create_canister_with_cycles(request)["canister_id"]


def install(net, canister, wasm, mode="install", arg=b"DIDL\0\0"):
    return net.management.install_code.call(about(canister, mode=mode, wasm_module=wasm, arg=arg))


def status(net, canister):
    return net.management.canister_status(about(canister))


def configure(net, canister, **settings):
    net.management.update_settings(about(canister, settings=settings))


def freeze(net, canister):
    configure(net, canister, freezing_threshold=10**13)


def thaw(net, canister):
    configure(net, canister, freezing_threshold=30 * DAY)


def top_up(net, canister, cycles):
    net.management.provisional_top_up_canister(about(canister, amount=cycles))


def proxied(net, cycles=0):
    """The management canister as a canister sees it."""
    return net.canister(net.management, cycles=cycles)


def texts(net, canister):
    return [record.text for record in net.logs(canister)]


def rounds_until(net, call):
    start = net.height
    call.result()
    return net.height - start


def in_flight(net, call):
    """Runs a call as far as it gets in two rounds, and checks that it is then still open."""
    net.tick(2)
    assert not call.done
    return call


def pass_to_collection(net):
    """Moves on to a height at which rent is collected."""
    net.advance(50 + -net.height % 50)
