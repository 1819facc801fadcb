"""What the consensus model costs in process, and what a served network costs while it is idle."""

import os
import random
import time
from pathlib import Path
from statistics import median

import pytest

from cannery import Identity, Network, Subnet, connect
from cannery_emulator import control
from cannery_emulator.plan import Plan, SubnetPlan
from support.penpal import Penpal

COUNTER = Path(__file__).with_name("counter.wat")
HOUR = 3600
IDLE_SECONDS = 20


def offer(net, send, rate, seconds):
    """Sends at a random moment of each equal slot. Returns the calls, and the blocks a second."""
    moment, calls, height = random.Random(7).random, [], net.height
    for _ in range(rate * seconds):
        net.advance(before := moment() / rate)
        calls.append(send())
        net.advance(1 / rate - before)
    return calls, (net.height - height) / seconds


def summary(net, calls, blocks):
    answered = sum(call.done for call in calls)
    net.settle()
    latency = median(call.latency for call in calls)
    return f"\n{blocks:.2f} blocks/s, median {latency:.2f} s, {answered:,} answered in the time"


@pytest.mark.benchmark(group="An hour of a 13-node subnet under a call a second: at most 3.6 s")
def test_an_hour(benchmark, capsys):
    def deployed():
        net = Network(timing="mainnet", seed=7)
        return (net, net.deploy(COUNTER)), {}

    def an_hour(net, counter):
        return net, *offer(net, counter.increment.submit, 1, HOUR)

    net, calls, blocks = benchmark.pedantic(an_hour, setup=deployed, rounds=5)
    with capsys.disabled():
        print(summary(net, calls, blocks))
    assert sorted(call.result() for call in calls) == [*range(1, HOUR + 1)]


@pytest.mark.benchmark(group="Two minutes of a 13-node subnet near saturation")
@pytest.mark.parametrize("rate", [950, 1200])
def test_saturation(benchmark, capsys, rate):
    net = Network(timing="mainnet", seed=7)
    counter = net.deploy(COUNTER)
    calls, blocks = benchmark.pedantic(offer, (net, counter.increment.submit, rate, 120))
    with capsys.disabled():
        print(summary(net, calls, blocks))


@pytest.mark.benchmark(group="Ten minutes of a call a second that makes one more")
@pytest.mark.parametrize("subnet", [0, 1], ids=["within", "across"])
def test_a_further_call(benchmark, capsys, subnet):
    net = Network([Subnet(), Subnet()], timing="mainnet", seed=7)
    sender, reader = Penpal.deploy(net), Penpal.deploy(net, subnet)
    calls, blocks = benchmark.pedantic(offer, (net, lambda: sender.send(reader), 1, 600))
    with capsys.disabled():
        print(summary(net, calls, blocks))


def cpu_seconds(pid):
    """Of all its threads, in user and system mode."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.benchmark(group="An idle served network: under 1% of a core")
@pytest.mark.parametrize(("subnets", "replicas"), [(1, 1), (3, 4)])
@pytest.mark.parametrize("timing", ["instant", "mainnet"])
def test_idle(benchmark, capsys, tmp_path, timing, subnets, replicas):
    plan = Plan((SubnetPlan(),) * subnets, timing=timing, replicas=replicas)
    running = control.start(tmp_path, 0, plan)
    try:
        connect(running.url, identity=Identity()).deploy(COUNTER).increment()
        described = control.status(tmp_path)["subnets"]
        pids = [running.pid, *(it["pid"] for subnet in described for it in subnet["replicas"])]
        time.sleep(2)
        before = sum(map(cpu_seconds, pids))
        benchmark.pedantic(time.sleep, (IDLE_SECONDS,))
        share = (sum(map(cpu_seconds, pids)) - before) / IDLE_SECONDS
    finally:
        control.stop(tmp_path)
    benchmark.extra_info["share_of_a_core"] = share
    with capsys.disabled():
        print(f"\n{timing} timing, {len(pids)} processes: {share:.2%} of a core")
