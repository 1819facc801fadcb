"""A served network under load from `support/load.py`, on the same cores."""

import itertools
import os
import random
import socket
import statistics
import subprocess
import sys
from pathlib import Path

import cbor2
import pytest

from cannery import Identity, connect
from cannery_emulator import control
from cannery_emulator.plan import Plan, QueryPlan
from support import load
from support.envelopes import Key
from support.spinner import spinner
from support.wat import numbers, words

CLIENTS, REQUESTS, ROUNDS = 64, 10_000, 5
SHORT, LONG, UTILISATION, SECONDS = 0.001, 0.1, 0.7, 20

rate = pytest.mark.benchmark(
    group="10,000 requests: signed queries at least 0.75x the echo's rate, and updates 0.4x"
)


@pytest.fixture
def serve(tmp_path):
    def serve(**queries):
        control.stop(tmp_path)
        url = control.start(tmp_path, 0, Plan(queries=QueryPlan(**queries))).url
        net = connect(url, identity=Identity())
        return url, net, net.deploy(spinner(), cycles=10**18)

    yield serve
    control.stop(tmp_path)


def time_requests(benchmark, url, request):
    """Each is made, and signed, before the clock starts. Returns the last round's answers."""
    keys, count = [Key() for _ in range(CLIENTS)], itertools.count()

    def prepare():
        return (
            url,
            [request(keys[it % CLIENTS], next(count)) for it in range(REQUESTS)],
            CLIENTS,
        ), {}

    answers = benchmark.pedantic(load.in_turn, setup=prepare, rounds=ROUNDS)
    assert {it.status for it in answers} == {200}
    return answers


@rate
def test_bare_echo(benchmark):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, Path(__file__).with_name("echo.py"), str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            try:
                url = f"http://127.0.0.1:{listener.getsockname()[1]}"
                time_requests(benchmark, url, lambda *_: load.post("/echo", bytes(300)))
            finally:
                server.terminate()


@rate
def test_signed_queries(benchmark, serve):
    url, _, counter = serve()
    answers = time_requests(
        benchmark, url, lambda key, n: load.signed("query", key, counter.id, "short", words(1, n))
    )
    assert {cbor2.loads(it.body)["status"] for it in answers} == {"replied"}


@rate
def test_signed_updates(benchmark, serve):
    url, net, counter = serve()
    time_requests(
        benchmark, url, lambda key, _: load.signed("call", key, counter.id, "add", words(1))
    )
    assert numbers(net.query(counter, "short", words(1)))[0] % REQUESTS == 0


def test_short_queries_among_long_ones(serve, figure):
    """There is a worker for each core. Arrivals are Poisson, and each kind has half of the load."""
    workers, slowest = os.cpu_count(), {}
    for sharding in "none", "soft", "hard":
        url, _, counter = serve(cache_mib=0, workers=workers, sharding=sharding)

        def request(method, turns, counter=counter):
            return load.signed("query", None, counter.id, method, words(round(turns)))

        trials = load.in_turn(url, [request("long", 2 * 10**7)] * 9, 1)
        per_second = 2 * 10**7 / statistics.median(it.seconds for it in trials)
        asked = {
            SHORT: request("short", per_second * SHORT),
            LONG: request("long", per_second * LONG),
        }
        load.in_turn(url, [asked[SHORT]] * 10, 1)
        rng, arrivals = random.Random(1), []
        for length in asked:
            count = round(SECONDS * workers * UTILISATION / 2 / length)
            arrivals += [(rng.uniform(0, SECONDS), length) for _ in range(count)]
        arrivals.sort()

        answers = load.on_schedule(url, [(at, asked[length]) for at, length in arrivals])

        short = [it for it, (_, length) in zip(answers, arrivals, strict=True) if length == SHORT]
        served = [it.seconds for it in short if it.status == 200]
        assert {it.status for it in answers} <= {200, 429}
        slowest[sharding] = statistics.quantiles(served, n=100)[-1]
        figure(f"p99 of 1 ms queries, sharding {sharding}", 1000 * slowest[sharding], "ms")
        figure(f"refused of them, sharding {sharding}", 100 - 100 * len(served) / len(short), "%")
    figure("one shared queue over soft sharding", slowest["none"] / slowest["soft"], "times", "5")
