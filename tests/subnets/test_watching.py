"""Pausing a served network, moving its time, and asking it what has happened."""

import json
import time

import httpx
import pytest

from cannery import CanneryError, Halted, UsageError
from cannery_emulator import _native, control
from cannery_emulator.paths import code_cache_dir
from support.penpal import TIMER, Penpal
from support.tally import eventually
from support.wat import words

DAY = 86_400


def get(served, path):
    return httpx.get(control.find(served.folder).url + path, trust_env=False)


def replayed(served, name, profiling=None):
    return json.loads(_native.Folder(served.folder, code_cache_dir()).trace(name, profiling))


def test_a_paused_network_makes_a_block_for_each_step(served, timing):
    net = served.start(timing=timing)
    near, far = (Penpal.deploy(net, subnet) for subnet in net.subnets)
    control.order(served.folder, "step")
    times = [served.status(it)["time_ns"] for it in (0, 1)]
    call = near.send(far, 1, 1)
    time.sleep(0.5)
    assert not call.done
    assert far.letters() == []
    assert [served.status(it)["time_ns"] for it in (0, 1)] == times
    with pytest.raises(Halted, match="paused"):
        net.migrate(near, 1)

    steps = 0
    while not far.letters():
        control.order(served.folder, "step")
        steps += 1
        assert steps < 30
    assert steps > 1
    assert not call.done
    control.order(served.folder, "resume")
    call.result()
    assert far.letters() == [1]


def test_moving_time_fires_timers_and_outlasts_a_restart(served, timing):
    net = served.start(1, timing=timing)
    pal = Penpal.deploy(net)
    due = time.time_ns() + DAY * 10**9
    net.update(pal, "arm", words(due))
    control.order(served.folder, "advance", seconds=2 * DAY)
    mark, fired_at = eventually(pal.letters)
    assert mark == TIMER
    assert fired_at > due
    served.kill()
    served.resume().update(pal, "read", words(5))
    assert served.status()["time_ns"] > fired_at


def test_time_moves_only_forwards_and_within_the_clock(served):
    served.start(1)
    for seconds in (0, -1, "1", True, None, float("nan"), float("inf"), 10**30):
        with pytest.raises(UsageError, match=r"Time moves on|2554"):
            control.order(served.folder, "advance", seconds=seconds)


def test_a_replay_tells_the_story_that_the_subnets_saw(served):
    net = served.start()
    near, far = (Penpal.deploy(net, subnet) for subnet in net.subnets)
    near.send(far, 1, 2, cycles=1000).result()
    [line] = get(served, f"/_/calls?limit=1&canister={near.id}").json()
    live = get(served, f"/_/calls/{line['request_id']}").json()
    assert get(served, f"/_/calls/{line['id']}").json() == live
    assert live["bill"][str(near.id)]["sent"] == live["bill"][str(far.id)]["received"] == "1000"
    net.update(far, "read", words(3))
    control.stop(served.folder)

    def story(trace):
        ran = [[(it["kind"], it["at"]["height"]) for it in c["executions"]] for c in trace["calls"]]
        return ran, [trace[key] for key in ("request_id", "instructions", "cycles", "bill")]

    for name in (line["id"], line["request_id"], line["request_id"][:8].upper()):
        assert story(replayed(served, name)) == story(live)
    assert replayed(served, None)["calls"][0]["method"] == "read"
    calls = replayed(served, line["id"], "wasm")["calls"]
    frames = [frame for call in calls for it in call["executions"] for frame in it["profile"]]
    assert sum(own for *_, own in frames) == live["instructions"]
    with pytest.raises(CanneryError, match="does not have the call aaaaa-aa/999"):
        replayed(served, "aaaaa-aa/999")
    with pytest.raises(UsageError, match="8 or more digits"):
        replayed(served, "abc")


def test_a_canisters_history_stays_bounded_and_spans_its_life(served):
    net = served.start(1)
    pal = Penpal.deploy(net)
    for number in range(300):
        net.update(pal, "read", words(number))
    summary = get(served, f"/_/canisters/{pal.id}").json()
    times, balances, _ = zip(*summary["history"], strict=True)
    assert 64 < len(times) < 131
    assert times[0] == summary["created_ns"]
    assert list(times) == sorted(times)
    assert int(balances[-1]) == net.balance(pal)


def test_questions_that_make_no_sense(served):
    served.start(1)
    for path in ("calls?limit=-1", "calls?canister=x", "calls/12", "canisters/x"):
        assert get(served, f"/_/{path}").status_code == 400
    for path in ("calls/aaaaa-aa/7", "calls/zz/7", "canisters/2vxsx-fae"):
        assert get(served, f"/_/{path}").status_code == 404
