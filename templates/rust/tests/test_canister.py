"""`net` is a network in this process, and `canisters` is the project, deployed on it once.

Each test, and each of its examples, starts from that same state.
"""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cannery.testing import Machine, arguments, rejects


@pytest.fixture(scope="module")
def kv(canisters):
    return canisters["{{name}}"]


@settings(deadline=None)
@given(data=st.data())
def test_lookup_finds_what_was_inserted(kv, data):
    key, value = data.draw(arguments(kv.insert))
    assert kv.lookup(key) is None

    kv.insert(key, value)

    assert kv.lookup(key) == value


def test_data_survives_an_upgrade(net, kv):
    kv.insert("a", 1)

    net.upgrade(kv, "{{name}}")

    assert kv.lookup("a") == 1


def test_only_a_controller_can_stop_it(net, kv, alice):
    with net.caller(alice), rejects("IC0512"):
        net.management.stop_canister({"canister_id": kv})


def test_no_calls_waits_or_upgrades_lose_a_key(kv):
    kv.insert("a", 1)
    machine = Machine(kv)
    machine.invariant(lambda: kv.lookup("a") is not None)

    machine.run(runs=20)
