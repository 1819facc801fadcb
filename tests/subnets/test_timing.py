"""Blocks from the consensus model, in virtual time."""

import random
import subprocess
import sys
from statistics import median

import pytest

from cannery import Checkpoint, Network, Subnet
from cannery.faults import Crash, Slow
from support.penpal import BEATING, TIMER, Penpal
from support.shorthand import DAY, SECOND, B, rounds_until


@pytest.fixture
def timing():
    return "mainnet"


def test_an_idle_subnet_has_mainnets_latency_and_block_rate(net, pals):
    calls, height = [], net.height
    for number in range(100):
        calls.append(pals[0].write(number))
        net.advance(1)
    assert 0.75 <= (net.height - height) / 100 <= 2.5
    net.settle()
    assert 1 <= median(call.latency for call in calls) <= 4


def test_latency_is_the_time_that_the_caller_waits(net, pals):
    began, call = net.time_ns, pals[1].write(1)
    assert call.latency is None
    call.result()
    assert call.latency == pytest.approx((net.time_ns - began) / SECOND)


def test_a_call_across_subnets_takes_several_rounds_each_way(net, pals):
    a, far, _ = pals
    near = Penpal.deploy(net, 0)
    own, within, across = (
        median(rounds_until(net, send()) for _ in range(11))
        for send in (lambda: a.write(1), lambda: a.send(near), lambda: a.send(far))
    )
    assert within == own
    assert 4 <= across - own <= 8


def test_a_query_sees_a_write_only_once_it_is_certified(net, pals):
    pal = pals[0]
    call = pal.write(1)
    while not pal.letters():
        net.advance(0.01)
    seen = net.time_ns
    call.result()  # all that is left is the reply's way to the user
    assert 0 < net.time_ns - seen < SECOND / 10


def test_calls_sent_together_can_change_places(net, pals):
    for number in range(40):
        pals[0].write(number)
        net.advance(0.02)
    net.settle()
    assert pals[0].letters() != sorted(pals[0].letters()) == [*range(40)]


def test_heavy_execution_slows_the_block_rate(net, pals):
    def blocks_in_ten_seconds():
        height = net.height
        net.advance(10)
        return net.height - height

    idle = blocks_in_ten_seconds()
    pals[0].work(1, 30 * B)
    assert blocks_in_ten_seconds() < 0.7 * idle


def begin(net, pals, seed):
    """Leaves calls in pools, blocks and streams."""
    choose = random.Random(seed)
    for first in range(0, 120, 10):
        sender, reader = choose.sample(pals, 2)
        sender.on(net).send(reader, first, 10)
        net.advance(choose.uniform(0, 0.3))


def finish(net, pals):
    begin(net, pals, seed=2)
    last = pals[0].on(net).send(pals[1], 500)
    net.settle()
    letters = [pal.on(net).letters() for pal in pals]
    return letters, last.latency, net.time_ns, net.state_hash()


def history(seed):
    net = Network([Subnet()] * 3, timing="mainnet", seed=seed)
    return finish(net, [Penpal.deploy(net, subnet) for subnet in range(3)])


def test_the_seed_decides_everything():
    assert history(1) == history(1)
    assert history(1)[:3] != history(2)[:3]


@pytest.fixture
def busy(net, pals):
    net.inject(Crash(3), Slow(5, 0.5, subnet=1))
    begin(net, pals, seed=1)
    net.advance(1.5)
    assert 0 < sum(len(pal.letters()) for pal in pals) < 120
    return net


def test_a_fork_in_mid_flight_goes_the_same_way(busy, pals):
    assert finish(busy.fork(), pals) == finish(busy, pals)


def test_a_rollback_in_mid_flight_goes_the_same_way_again(busy, pals):
    with busy.rollback():
        first = finish(busy, pals)
        busy.heal()
    assert finish(busy, pals) == first


def test_an_export_in_mid_flight_goes_the_same_way(busy, pals, tmp_path):
    busy.checkpoint().export(tmp_path / "busy.ckpt")
    copy = Network(checkpoint=Checkpoint.load(tmp_path / "busy.ckpt"))
    assert (copy.faults, copy.state_hash()) == (busy.faults, busy.state_hash())
    assert finish(copy, pals) == finish(busy, pals)


def test_checkpoints_and_reopening_in_mid_flight_change_nothing(busy, pals, tmp_path):
    Network(checkpoint=busy.checkpoint(), state_dir=tmp_path).close()
    for seconds in (0.01, 0.2, 0.4):
        with Network(state_dir=tmp_path) as stored:
            stored.advance(seconds)
            stored.checkpoint()
            stored.advance(seconds)
        busy.advance(seconds)
        busy.advance(seconds)
    with Network(state_dir=tmp_path) as stored:
        assert finish(stored, pals) == finish(busy, pals)


def test_a_checkpoint_can_go_on_under_the_other_timing(busy, pals):
    instant = Network(checkpoint=busy.checkpoint(), timing="instant")
    instant.settle()
    assert sorted(it for pal in pals for it in pal.on(instant).letters()) == [*range(120)]
    assert instant.time_ns - busy.time_ns < 1000


CRASH = """
import os, sys
from cannery import Network
net = Network(state_dir=sys.argv[1])
net.tick(3)
os._exit(0)
"""


def test_a_folder_keeps_its_timing_through_a_crash(net, pals, tmp_path):
    Network(checkpoint=net.checkpoint(), state_dir=tmp_path).close()
    subprocess.run([sys.executable, "-c", CRASH, tmp_path], check=True, timeout=120)
    with Network(state_dir=tmp_path) as stored:
        call = pals[0].on(stored).write(1)
        call.result()
        assert call.latency > 0.5


def test_a_year_passes_at_once_and_its_timer_fires_on_time(net, pals):
    began, height = net.time_ns, net.height
    due = began + 100 * DAY * SECOND
    pals[1].arm(due)
    start = net.time_ns
    net.advance(365 * DAY)
    mark, fired = pals[1].letters()
    assert mark == TIMER
    assert 0 <= fired - due < SECOND
    assert net.time_ns - start == 365 * DAY * SECOND
    assert 0.75 <= (net.height - height) / (365 * DAY) <= 2.5


def test_a_heartbeat_beats_in_every_block(net):
    pal = Penpal.deploy(net, module=BEATING)
    beats, height = len(pal.letters()), net.height
    net.advance(60)
    assert len(pal.letters()) - beats == pytest.approx(net.height - height, abs=2)
    assert net.height - height > 100
