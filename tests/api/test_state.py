"""Time, forks, rollbacks, hashes and the state folder."""

import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest

from api.canisters import COUNTER, ECHO
from cannery import CanneryError, Network, Reject, UsageError
from support.wat import canister, data, hook, ic0, numbers, query, update

SECOND = 10**9


def test_the_clock_starts_at_a_fixed_date_and_a_round_adds_a_nanosecond(net):
    start = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp()) * SECOND
    assert (net.time_ns, net.height) == (start, 0)
    net.tick(3)
    net.tick(0)
    assert (net.time_ns, net.height) == (start + 3, 3)


@pytest.mark.parametrize(
    ("duration", "nanoseconds"),
    [(0, 0), (60, 60 * SECOND), (0.1, SECOND // 10), (timedelta(days=1), 86_400 * SECOND)],
)
def test_advance_moves_the_time_that_canisters_see(net, counter, duration, nanoseconds):
    before = net.time_ns
    net.advance(duration)
    assert net.time_ns == counter.now() == before + nanoseconds


def test_a_timer_fires_at_its_time_on_the_way(net, counter):
    due = net.time_ns + 90 * SECOND + 7
    counter.set_alarm(due)
    net.settle()
    net.advance(89)
    assert counter.get() == 0
    net.advance(timedelta(days=30))
    assert counter.get() == due


def test_a_heartbeat_beats_once_a_second_and_does_not_keep_settle_waiting(net):
    heart = net.deploy(
        canister(
            "(global $beats (mut i64) (i64.const 0))",
            hook("heartbeat", "(global.set $beats (i64.add (global.get $beats) (i64.const 1)))"),
            query("beats", "(call $reply_i64 (global.get $beats))"),
        )
    )
    (before,) = numbers(net.query(heart, "beats"))
    net.settle()
    net.advance(10)
    assert numbers(net.query(heart, "beats")) == [before + 10]


def test_settle_finishes_what_is_in_flight(net, counter):
    calls = [counter.add_through_self.submit(1) for _ in range(5)]
    net.settle()
    assert all(call.done for call in calls)
    assert counter.get() == 5


def test_a_network_that_never_rests_says_so(net):
    rearm = ic0("global_timer_set", 1) + "drop"
    net.deploy(canister(hook("init", rearm), hook("global_timer", rearm)))
    with pytest.raises(CanneryError, match=r"still busy after 10000 rounds.*tick\(\)"):
        net.settle()


def test_the_same_calls_give_the_same_state_and_others_another():
    def history(step=1, **options):
        net = Network(**options)
        net.deploy(COUNTER, 0).add(step)
        return net.state_hash()

    assert history() == history()
    assert len({history(), history(step=2), history(seed=7), history(profile="2025-10")}) == 4


def test_randomness_follows_the_seed():
    ask = ic0("call_new", 0, 0, 100, 8) + ic0("call_data_append", 200, 6) + ic0("call_perform")
    dice = canister(
        update("roll", ask, "drop"),
        data(100, "raw_rand") + data(200, b"DIDL\0\0"),
        "(table funcref (elem $back)) (func $back (param i32) (call $echo))",
    )

    def roll(seed):
        net = Network(seed=seed)
        return net.update(net.deploy(dice), "roll")

    assert roll(1) == roll(1) != roll(2)


def test_a_fork_goes_its_own_way(net, counter):
    counter.add(1)
    fork = net.fork()
    assert fork.state_hash() == net.state_hash()
    twin = fork.canister(counter)
    assert (twin.add(10), counter.get()) == (11, 1)
    assert fork.state_hash() != net.state_hash()
    assert (counter.add(10), fork.state_hash()) == (11, net.state_hash())
    net.close()
    assert twin.add(1) == 12


def test_candid_that_one_side_is_given_stays_there(net, counter):
    fork, other = net.fork(), net.fork()
    fork.canister(counter, candid="service : { forked : () -> () }")
    net.canister(counter, candid="service : { first : () -> () }")
    with net.rollback():
        net.canister(counter, candid="service : { undone : () -> () }")
    assert dir(counter) == ["first", "id"]
    assert dir(fork.canister(counter.id)) == ["forked", "id"]
    assert other.canister(counter.id).add(1) == 1


def roll_back(net):
    with net.rollback():
        pass


def restart(net):
    Network(checkpoint=net.checkpoint())


@pytest.mark.parametrize("copy", [Network.fork, roll_back, restart])
def test_copying_takes_no_more_of_pythons_memory_among_many_canisters(net, counter, copy):
    def peak_bytes():
        tracemalloc.start()
        try:
            copy(net)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    alone = peak_bytes()
    for _ in range(1_000):
        net.deploy(COUNTER, 0)
    assert peak_bytes() < alone + 1_000


def test_calls_in_flight_go_on_in_a_fork_but_report_to_their_own_network(net, counter):
    before = net.state_hash()
    call = counter.add_through_self.submit(1)
    assert net.state_hash() != before
    fork = net.fork()
    fork.settle()
    assert (fork.canister(counter).get(), counter.get(), call.done) == (1, 0, False)
    assert (call.result(), net.state_hash()) == (1, fork.state_hash())


def test_a_fork_in_the_middle_of_a_long_message_ends_it_in_the_same_round(net):
    five_billion = f"""(local i32) (loop {"(drop (table.size)) " * 100}
        (br_if 0 (i32.ne (local.tee 0 (i32.add (local.get 0) (i32.const 1))) (i32.const 500000))))
        (call $reply_i64 (call $performance_counter (i32.const 0)))"""
    call = net.submit(net.deploy(canister(update("run", five_billion), "(table 1 funcref)")), "run")
    net.tick()
    assert not call.done
    fork = net.fork()
    with net.rollback():
        first = call.result(), net.state_hash()
    assert (call.result(), net.state_hash()) == first
    fork.settle()
    assert fork.state_hash() == net.state_hash()


def test_rollback_undoes_everything_and_handles_stay_good(net, counter):
    before = net.state_hash(), net.time_ns, net.balance(counter)
    with net.rollback():
        counter.add(1)
        with net.rollback():
            net.advance(100)
            net.upgrade(counter, ECHO, candid="service : {}")
        assert counter.get() == 1
        other = net.deploy(COUNTER, 0)
    assert (net.state_hash(), net.time_ns, net.balance(counter)) == before
    assert counter.add(2) == 2
    with pytest.raises(Reject, match="IC0301"):
        net.query(other, "get")


def test_rollback_also_follows_an_exception(net, counter):
    def fail():
        counter.add(1)
        counter.trap()

    with pytest.raises(Reject), net.rollback():
        fail()
    assert counter.get() == 0


def test_a_call_in_flight_is_in_flight_again_after_a_rollback(net, counter):
    call = counter.add_through_self.submit(1)
    with net.rollback():
        counter.add.submit(10)
        assert call.result() == 11
    assert not call.done
    assert (call.result(), len(list(call.trace.walk()))) == (1, 2)


def test_a_call_that_a_rollback_undid_says_so(net, counter):
    with net.rollback():
        answered, undone = counter.add.call(1), counter.add.submit(1)
    assert counter.add(5) == 5
    assert answered.result() == 1
    with pytest.raises(CanneryError, match="a rollback has undone it"):
        undone.result()


def test_a_handle_with_cycles_outlives_the_rollback_of_its_proxy(net, counter):
    with net.rollback():
        paying = net.canister(counter, cycles=7)
    assert paying.take(100) == 7


def test_a_state_dir_is_opened_as_it_was_left(tmp_path):
    with Network(state_dir=tmp_path / "state", seed=3) as net:
        counter = net.deploy(COUNTER, 5)
        counter.add(1)
        net.advance(60)
        left = net.state_hash()
        net.fork().canister(counter).add(100)
    with Network(state_dir=str(tmp_path / "state")) as net:
        assert net.state_hash() == left
        assert net.canister(counter.id).add(1) == 7


def test_a_state_dir_has_one_user_and_refuses_rollback(tmp_path):
    with Network(state_dir=tmp_path) as net:
        with pytest.raises(CanneryError, match="in use"):
            Network(state_dir=tmp_path)
        with pytest.raises(UsageError, match=r"Use fork\(\)"), net.rollback():
            pass
        fork = net.fork()
        with fork.rollback():
            fork.tick()
        assert fork.state_hash() == net.state_hash()


def test_a_closed_network_says_so(net, counter):
    net.close()
    for use in net.tick, net.fork, counter.get:
        with pytest.raises(UsageError, match="closed"):
            use()
