"""`net` is a network in this process, and `canisters` is the project, deployed on it once.

Each test, and each of its examples, starts from that same state.
"""

from hypothesis import given, settings

from cannery.testing import Machine, rejects, values

CANISTER = "{{name}}"


@settings(deadline=None)
@given(key=values("text"), value=values("nat64"))
def test_lookup_finds_what_was_inserted(canisters, key, value):
    kv = canisters[CANISTER]
    assert kv.lookup(key) is None

    kv.insert(key, value)

    assert kv.lookup(key) == value


def test_data_survives_an_upgrade(net, canisters):
    kv = canisters[CANISTER]
    kv.insert("a", 1)

    net.upgrade(kv, CANISTER)

    assert kv.lookup("a") == 1


def test_only_a_controller_can_stop_it(net, canisters, alice):
    with net.caller(alice), rejects("IC0512"):
        net.management.stop_canister({"canister_id": canisters[CANISTER]})


class Model:
    def __init__(self):
        self.entries = {}

    def insert(self, key, value):
        self.entries[key] = value

    def lookup(self, key):
        return self.entries.get(key)


def test_it_behaves_like_a_dict_through_calls_time_and_upgrades(canisters):
    Machine(canisters[CANISTER], model=Model).run(runs=20)
