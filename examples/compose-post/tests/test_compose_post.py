import runpy
from statistics import median
from types import SimpleNamespace

import pytest

from cannery import Network, Principal, Reject, Subnet


@pytest.fixture(scope="module")
def app():
    return SimpleNamespace(**runpy.run_path("latency.py"))


@pytest.fixture(scope="module")
def deployed(app):
    net = Network([Subnet()] * 3, timing="mainnet")
    return net, app.deploy(net)


@pytest.fixture
def world(deployed):
    with deployed[0].rollback():
        yield deployed


@pytest.mark.parametrize("is_spread", [False, True])
def test_a_post_goes_through_every_service_and_onto_the_timelines(app, world, is_spread):
    net, roles = world
    if is_spread:
        app.spread(net, roles)
    with net.caller(Principal.named("alice")):
        call = roles["front"].compose.call(*app.POST)

    post = roles["post_storage"].post(call.result())
    assert (post["author"], post["media"]) == ("alice", ["media/cat.png"])
    assert post["content"]["text"].startswith("Hello @carol, see short/")
    assert roles["user_timeline"].timeline("alice") == [post["id"]]
    homes = [roles["home_timeline"].timeline(name) for name in ("alice", "bob", "carol")]
    assert homes == [[], [post["id"]], [post["id"]]]
    assert sorted(it.canister for it in call.trace.walk()) == sorted(it.id for it in roles.values())


def test_spreading_it_costs_several_rounds_for_each_crossing(app, world):
    together = median(app.latencies(*world, 5))
    app.spread(*world)
    assert together < 2
    assert median(app.latencies(*world, 5)) > together + 3


def test_strangers_can_neither_post_nor_reach_behind_the_front(world):
    _, roles = world
    with pytest.raises(Reject, match="registered user"):
        roles["front"].compose("Hello", [])
    with pytest.raises(Reject):
        roles["user_timeline"].add_to_timeline("alice", 1)
    assert roles["user_timeline"].timeline("alice") == []
