"""A canister moves with all that it has and all that it has under way."""

import random

import pytest

from cannery import Halted, Network, Subnet, UsageError
from cannery.faults import Crash, Crowd, Stall
from support import stamper
from support.penpal import BEATING, MODULE, TIMER, Penpal, replied
from support.shorthand import ABSENT, DAY, SECOND, B, M, T, about, configure, create, status
from support.tally import tally


def test_it_keeps_its_id_state_settings_and_log(net):
    kv = net.deploy(tally(), settings={"freezing_threshold": 1234})
    kv.add(5)
    kv.say("hello")
    before = status(net, kv)
    for subnet in (1, 2, 0, 2):
        net.migrate(kv, subnet)
        assert (net.subnet_of(kv), kv.total()) == (net.subnets[subnet], 5)
    after = status(net, kv)
    for key in ("settings", "module_hash", "memory_size"):
        assert after[key] == before[key]
    assert [it.text for it in net.logs(kv)] == ["hello"]
    assert kv.add(1) == 6


def test_its_id_is_not_given_out_again(net):
    moved = net.deploy(MODULE)
    net.migrate(moved, 1)
    assert net.deploy(MODULE).id != moved.id


def test_an_empty_canister_and_a_stopped_one_move(net, pals):
    empty, stopped = create(net), pals[0]
    net.management.stop_canister(about(stopped))
    for canister in (empty, stopped):
        net.migrate(canister, 1)
    assert status(net, empty)["module_hash"] is None
    assert status(net, stopped)["status"] == {"stopped": None}


def test_what_cannot_move_is_refused_and_nothing_changes(net, pals):
    net.settle()
    with pytest.raises(UsageError, match="There is no canister"):
        net.migrate(ABSENT, 1)
    with pytest.raises(UsageError, match="not one of this network's"):
        net.migrate(pals[0], 3)
    with net.inject(*(Crash(node, subnet=2) for node in range(5))):
        with pytest.raises(Halted, match="Every subnet must agree"):
            net.migrate(pals[0], 1)
        pals[0].write(1).result()
    net.settle()
    assert net.subnet_of(pals[0]) == net.subnets[0]


@pytest.mark.parametrize("seed", range(6))
def test_calls_in_every_direction_keep_their_order_through_moves(net, seed):
    choose = random.Random(seed)
    pals = [Penpal.deploy(net, subnet % 3) for subnet in range(5)]
    batches = {}
    for first in range(0, 600, 5):
        sender, reader = choose.choices(pals, k=2)
        batches[first] = sender, reader, sender.send(reader, first, 5)
        # A user's calls may change places, so each has left its canister before the next is made.
        while not batches[first][2].trace or not batches[first][2].trace.calls:
            net.tick()
        if choose.random() < 0.2:
            net.migrate(choose.choice([sender, reader]), choose.randrange(3))
    net.settle()

    def sent(sender, readers):
        firsts = (key for key, it in batches.items() if it[0] is sender and it[1] in readers)
        return [first + step for first in firsts for step in range(5)]

    for pal in pals:
        letters = pal.letters()
        assert pal.answers() == replied(sent(pal, pals))
        for sender in pals:
            assert [it for it in letters if batches[it - it % 5][0] is sender] == sent(
                sender, [pal]
            )
    assert all(call.done for *_, call in batches.values())


@pytest.mark.parametrize("stall", [(0, 1), (0, 2), (1, 0), (2, 0)])
def test_a_move_that_a_stall_holds_up_goes_on_after_it_in_order(net, pals, stall):
    mover, neighbour, third = pals[0], Penpal.deploy(net, 0), pals[2]
    senders = [neighbour, *pals[1:]]

    def write(first):
        for place, sender in enumerate(senders):
            sender.send(mover, 100 * place + first, 10)
        net.advance(5)

    with net.inject(Stall(subnet=stall[0], to=stall[1])):
        mover.send(third, 0, 10)
        write(0)
        with pytest.raises(Halted, match="is stalled"):
            net.migrate(mover, 1)
        write(10)
    write(20)
    net.settle()
    assert net.subnet_of(mover).name == "far"
    assert sorted(mover.letters(), key=lambda it: it // 100) == [
        100 * place + number for place in range(3) for number in range(30)
    ]
    assert mover.answers() == replied(range(10))


def test_what_it_sends_from_its_new_home_does_not_overtake_what_it_sent_from_the_old(net, pals):
    mover, _, reader = pals
    net.inject(Stall(subnet=2, to=0))
    with pytest.raises(Halted):
        net.migrate(mover, 1)  # the third subnet has heard of it, and its consent is held up
    with net.inject(Stall(to=2)):
        mover.send(reader, 0, 10)
        net.advance(5)
        net.heal(Stall(subnet=2, to=0))
        net.advance(10)
        assert net.subnet_of(mover).name == "far"
        mover.send(reader, 10, 10)
        net.advance(5)
    net.settle()
    assert reader.letters() == [*range(20)]


def test_a_canister_that_is_held_up_between_subnets_is_not_said_to_be_missing(net, pals):
    mover = pals[0]
    with net.inject(Stall(subnet=2, to=0)):
        with pytest.raises(Halted):
            net.migrate(mover, 1)
        net.inject(Stall(to=1))
    net.settle()
    for look in (Penpal.letters, net.balance, net.logs, net.subnet_of):
        with pytest.raises(Halted, match="between subnets"):
            look(mover)
    with pytest.raises(Halted):
        net.migrate(mover, 2)
    net.heal()
    net.migrate(mover, 2)
    assert net.subnet_of(mover) == net.subnets[2]


def test_queued_messages_and_users_calls_move_with_it(net, pals):
    mover, sender, _ = pals
    net.inject(Crowd(400))
    calls = [mover.write(100), sender.send(mover, 0, 20)]
    net.tick(8)
    calls.append(mover.write(101))
    assert mover.letters() == []
    net.migrate(mover, 2)
    for call in calls:
        call.result()
    assert sorted(mover.letters()) == [*range(20), 100, 101]
    assert calls[0].trace.waits["cores"] > 0


def test_a_sliced_message_under_way_runs_once(net, pals, timing):
    call = pals[0].work(7, (7 if timing == "instant" else 19) * B)
    while not call.trace:
        net.tick()
    net.migrate(pals[0], 1)
    assert not call.done
    call.result()
    assert pals[0].letters() == [7]


def test_a_stop_that_waits_for_an_open_call_ends_on_the_new_subnet(net, pals):
    mover, _, busy = pals
    net.inject(Crowd(200, subnet=2))
    call = mover.send(busy)
    net.tick(4)
    stop = net.management.stop_canister.submit(about(mover))
    net.tick(4)
    net.migrate(mover, 1)
    assert not stop.done
    stop.result()
    assert (call.done, status(net, mover)["status"]) == (True, {"stopped": None})


def test_timers_deadlines_and_heartbeats_go_on(net, pals):
    mover, _, busy = pals
    beating = Penpal.deploy(net, 0, BEATING)
    mover.arm(due := net.time_ns + 60 * SECOND)
    net.inject(Crowd(10_000, subnet=2))
    mover.send(busy, timeout=30)
    net.tick(4)
    net.migrate(mover, 1)
    net.migrate(beating, 1)
    beats = len(beating.letters())
    net.advance(70)
    mark, fired = mover.letters()
    assert (mark, mover.answers()) == (TIMER, [(1, 6)])
    assert 0 <= fired - due < SECOND
    assert len(beating.letters()) >= beats + 69
    assert beating.letters() == sorted(set(beating.letters()))


def test_snapshots_of_other_code_and_chunks_move_with_it(net):
    kv, manage = net.deploy(tally(1)), net.management
    kv.add(5)
    snapshot = manage.take_canister_snapshot(about(kv))["id"]
    chunk = manage.upload_chunk(about(kv, chunk=b"chunk"))
    net.upgrade(kv, tally(2))
    kv.add(1)
    net.migrate(kv, 1)
    assert (kv.version(), kv.total(), manage.stored_chunks(about(kv))) == (2, 6, [chunk])
    manage.load_canister_snapshot(about(kv, snapshot_id=snapshot))
    assert (kv.version(), kv.total()) == (1, 5)


def test_a_memory_larger_than_a_stream_moves_while_the_others_go_on(net, pals):
    big, stamps = net.deploy(stamper.MODULE), stamper.stamps(9, span=24 * stamper.PAGES_IN_MIB)
    for area in ("heap", "stable"):
        net.update(big, f"stamp_{area}", stamps)
    bystanders = pals[0].send(pals[2])
    net.migrate(big, 1)
    assert bystanders.done
    for area in ("heap", "stable"):
        assert stamper.fold(net, big, area) == stamper.expected_fold(stamps)


def test_cycles_are_kept_with_those_on_open_calls(timing):
    net = Network([Subnet(kind="system")] * 3, timing=timing)  # which charge no fees
    a, b = (Penpal.deploy(net, subnet, cycles=T) for subnet in (0, 1))
    net.inject(Crowd(100), Crowd(100, subnet=1))
    calls = a.send(b, 0, 4, cycles=100 * M), b.send(a, 0, 2, cycles=100 * M)
    while not all(call.trace and call.trace.calls for call in calls):
        net.tick()
    net.migrate(a, 2)
    assert not calls[0].done
    net.settle()
    assert (net.balance(a), net.balance(b)) == (T - 100 * M, T + 100 * M)


@pytest.mark.parametrize(("source", "target"), [(0, 1), (1, 0), (1, 2), (2, 1)])
@pytest.mark.parametrize("open_work", ["call", "slices"])
def test_a_move_between_fee_scales_mints_and_burns_no_prepayment(source, target, open_work):
    net = Network([Subnet(), Subnet(34), Subnet(kind="system"), Subnet()])
    mover, busy = Penpal.deploy(net, source), Penpal.deploy(net, 3)
    net.inject(Crowd(100, subnet=3))
    before = net.balance(mover)
    call = mover.send(busy) if open_work == "call" else mover.work(1, 6 * B + B // 2)
    net.tick()
    net.migrate(mover, target)
    assert not call.done
    call.result()
    most = 34 / 13 * (100 * M if open_work == "call" else 7 * B)
    assert 0 <= before - net.balance(mover) == call.trace.cycles < most


def test_rent_is_paid_at_each_subnets_price_for_the_time_spent_there():
    net = Network([Subnet(), Subnet(kind="system")])
    mover, stayer = Penpal.deploy(net, 1), Penpal.deploy(net, 0)
    net.advance(100 * DAY)
    before = [net.balance(it) for it in (mover, stayer)]
    net.migrate(mover, 0)
    net.advance(DAY)
    assert before[0] - net.balance(mover) == pytest.approx(before[1] - net.balance(stayer), 0.01)


def test_a_subnet_that_moves_have_overbooked_still_runs_everyone():
    net = Network([Subnet()] * 6)
    pals = [Penpal.deploy(net, subnet, cycles=10**17) for subnet in range(6)]
    for pal in pals:
        configure(net, pal, compute_allocation=100)
        net.migrate(pal, 0)
    calls = [pal.work(1, 3 * B) for pal in pals[1:]]
    net.tick()
    calls.append(pals[0].write(1))
    net.settle()
    assert all(call.done for call in calls)
    assert [pal.letters() for pal in pals] == [[1]] * 6
    configure(net, pals[0], compute_allocation=0)


def test_a_move_survives_reopening_at_every_round(net, pals, tmp_path):
    mover, _, sender = pals
    with net.inject(Stall(to=1)), pytest.raises(Halted):
        net.migrate(mover, 1)
    sender.send(mover, 0, 10)
    Network(checkpoint=net.checkpoint(), state_dir=tmp_path).close()
    for _ in range(12):
        with Network(state_dir=tmp_path) as stored:
            stored.tick()
            net.tick()
            assert stored.state_hash() == net.state_hash()
    assert (net.subnet_of(mover).name, mover.letters()) == ("far", [*range(10)])
