import pytest

from cannery import Reject
from support.cdk import log_of, probes


def schedule(probe, name, seconds, *, repeats=False, pauses=0, traps=False):
    probe.schedule(name, seconds, repeats, pauses, traps)


def test_timers_fire_once_and_in_order():
    net, probe, _ = probes()
    schedule(probe, "late", 60)
    schedule(probe, "async", 20, pauses=2)
    schedule(probe, "early", 10)
    schedule(probe, "never", 10**12)

    net.advance(9)
    assert probe.seen() == []
    net.advance(41)
    assert probe.seen() == ["early", "async"]
    net.advance(1000)
    assert probe.seen() == ["early", "async", "late"]


def test_a_timer_for_a_deadline_that_has_passed_fires_at_once():
    net, probe, _ = probes()
    schedule(probe, "overdue", -3600)

    net.settle()

    assert probe.seen() == ["overdue"]


@pytest.mark.parametrize("pauses", [0, 2])
def test_an_interval_keeps_time_until_it_is_cancelled(pauses):
    net, probe, _ = probes()
    schedule(probe, "tick", 10, repeats=True, pauses=pauses)

    net.advance(108)
    probe.cancel("tick")
    net.advance(100)

    assert probe.seen() == ["tick"] * 10


def test_a_timer_can_cancel_one_that_is_due_with_it():
    net, probe, _ = probes()
    calls = [("cancel b", 5, False), ("b", 5, False), ("kept", 50, False)]
    for call in calls:
        probe.schedule.submit(*call, 0, False)

    net.advance(100)
    probe.cancel("b")

    assert probe.seen() == ["cancel b", "kept"]


@pytest.mark.parametrize("pauses", [0, 1])
def test_a_trap_neither_loses_nor_repeats_any_timer(pauses):
    net, probe, _ = probes()
    for name in "before", "bad", "after":
        probe.schedule.submit(name, 5, False, pauses, name == "bad")
    schedule(probe, "later", 50)

    net.advance(100)

    assert probe.seen() == ["before", "after", "later"]
    assert log_of(net, probe).count("firing bad") == 1
    assert "raise RuntimeError" in log_of(net, probe)


def test_an_interval_goes_on_after_a_trap():
    net, probe, _ = probes()
    schedule(probe, "bad", 10, repeats=True, traps=True)

    net.advance(35)

    assert log_of(net, probe).count("firing bad") == 3


def test_more_timers_than_a_queue_holds():
    net, probe, _ = probes()

    probe.schedule_many(600)
    net.advance(60)

    assert probe.seen() == list(map(str, range(600)))


@pytest.mark.parametrize("rounds", range(3))
def test_stopping_the_canister_loses_no_timer(rounds):
    net, probe, _ = probes()
    probe.schedule_many(300)
    net.advance(1)
    net.tick(rounds)

    net.management.stop_canister({"canister_id": probe})
    net.management.start_canister({"canister_id": probe})
    net.advance(60)

    assert sorted(map(int, probe.seen())) == list(range(300))


def test_only_the_canister_runs_its_timers():
    net, probe, _ = probes()

    with pytest.raises(Reject, match="Only the canister itself"):
        net.update(probe, "<cannery> timer", bytes(16))
