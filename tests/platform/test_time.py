"""Timers and heartbeats, and how `advance` and `settle` run them."""

from datetime import timedelta
from itertools import pairwise

import pytest

from cannery import CanneryError, UsageError
from support import puppet as do
from support import wat
from support.puppet import REPLY, call, note, on, see
from support.shorthand import DAY, SECOND, about, configure, freeze, status, texts, thaw

COUNT = "(global.set $beats (i64.add (global.get $beats) (i64.const 1)))"
HEART = wat.canister(
    "(global $beats (mut i64) (i64.const 0))",
    wat.hook("heartbeat", COUNT),
    wat.query("beats", "(call $reply_i64 (global.get $beats))"),
    wat.update("poke", wat.REPLY),
)


def beats_during(net, heart, action):
    [before] = wat.numbers(net.query(heart, "beats"))
    action()
    return wat.numbers(net.query(heart, "beats"))[0] - before


def test_a_heartbeat_runs_once_a_round_and_a_round_is_a_second(net):
    heart = net.deploy(HEART)
    assert beats_during(net, heart, lambda: net.tick(7)) == 7
    assert beats_during(net, heart, lambda: net.advance(600)) == 600
    assert beats_during(net, heart, net.settle) == 0


def test_a_heartbeat_and_constant_input_take_turns(net):
    heart = net.deploy(HEART)
    assert beats_during(net, heart, lambda: [net.update(heart, "poke") for _ in range(20)]) == 10


def test_a_heartbeat_rests_while_its_canister_is_stopped_or_frozen(net):
    heart = net.deploy(HEART)

    def stop_for_a_day():
        net.management.stop_canister(about(heart))
        net.advance(DAY)
        net.management.start_canister(about(heart))

    def freeze_for_a_day():
        freeze(net, heart)
        net.advance(DAY)
        thaw(net, heart)

    # The one beat is in the round that revives it.
    assert beats_during(net, heart, stop_for_a_day) == 1
    assert beats_during(net, heart, freeze_for_a_day) == 1


def test_a_timer_that_fell_due_while_stopped_fires_after_the_start(net, a):
    a.run(on("Timer", do.say("fired")), do.set_timer(net.time_ns + SECOND), REPLY)
    net.management.stop_canister(about(a))
    net.advance(60)
    net.settle()
    assert texts(net, a) == []
    net.management.start_canister(about(a))
    net.settle()
    assert texts(net, a) == ["fired"]


def test_a_timer_set_in_a_round_fires_in_the_next_at_the_earliest(net, a):
    a.run(on("Timer", note("fired")), do.set_timer(1), REPLY)
    assert a.journal() == [0]
    net.tick()
    assert a.journal() == [0, "fired"]


def test_a_timer_set_in_init_fires(net, deploy):
    due = net.time_ns + 5 * SECOND
    puppet = deploy(net, on("Timer", see("Time")), do.set_timer(due))
    net.advance(5)
    assert puppet.journal() == [0, due]


def test_advance_fires_each_timer_at_its_own_time_and_finishes_its_calls(net, a, b, c):
    start = net.time_ns
    for puppet, delay in (a, 365 * DAY * SECOND), (b, SECOND // 4):
        report = call(c, see("Caller"), see("Time"), REPLY)
        puppet.run(on("Timer", report), do.set_timer(start + delay), REPLY)
    net.advance(timedelta(days=365))
    assert c.journal() == [b.id, start + SECOND // 4, a.id, start + 365 * DAY * SECOND]


def test_advance_on_a_quiet_network_is_exact_and_counts_a_height_a_second(net):
    time, height = net.time_ns, net.height
    net.advance(0)
    net.advance(DAY)
    net.advance(0.5)
    assert (net.time_ns - time, net.height - height) == (DAY * SECOND + SECOND // 2, DAY + 1)


def test_an_interval_timer_keeps_its_rhythm(net, courier_wasm):
    sender, receiver = net.deploy(courier_wasm), net.deploy(courier_wasm)
    sender.send_every(3_600, receiver.id)
    net.advance(DAY)
    times, numbers = zip(*sender.receipts(), strict=True)
    assert numbers == tuple(range(1, 25))
    assert {later - earlier for earlier, later in pairwise(times)} == {3_600 * SECOND}


@pytest.mark.parametrize("seconds", [-1, float("nan"), "1", 10**12])
def test_advance_refuses_what_is_no_time_to_come(net, seconds):
    before = net.state_hash()
    with pytest.raises(UsageError):
        net.advance(seconds)
    assert net.state_hash() == before


def test_settle_finishes_the_work_that_follows_a_reply_and_leaves_timers_to_come(net, a):
    later = do.manage("raw_rand", then=[note("finished")])
    a.run(on("Timer", note("fired")), do.set_timer(net.time_ns + SECOND), REPLY, later)
    net.settle()
    assert a.journal()[-1] == "finished"


def test_settle_gives_up_on_a_network_that_is_never_quiet(net, a):
    restless = wat.canister(
        wat.hook("init", f"(drop {wat.ic0('global_timer_set', 1)})"),
        wat.hook("global_timer", f"(drop {wat.ic0('global_timer_set', 1)})"),
    )
    canister = net.deploy(restless)
    with pytest.raises(CanneryError, match="rounds"):
        net.settle()
    net.management.stop_canister(about(canister))
    net.settle()
    assert status(net, canister)["status"] == {"stopped": None}


def test_the_low_memory_hook_is_a_system_task_that_can_call(net, a, b):
    a.run(on("LowMemory", see("Caller"), call(b, note("told"), REPLY)), REPLY)
    configure(net, a, wasm_memory_threshold=2**33)
    net.settle()
    assert (a.journal(), b.journal()) == ([do.MANAGEMENT, ["told"]], ["told"])
