"""Jobs: an invocation beside a Ray task, a second scan beside the first, and delayed fetches."""

import itertools
import random
import statistics
import time
from pathlib import Path

import pytest

from cannery import Checkpoint, Network, flow
from cannery.flow import Runtime, apply, strict
from support.procedures import ADD, SPIN
from support.ray_cluster import ray_cluster
from support.scribe import SCRIBE, grow, put

WORDS = Path(__file__).parents[2] / "examples" / "jobs" / "words"
MIB = 1 << 20
BATCH = 4096
STABLE = 3


def seconds(work, rounds, setup=tuple):
    times = []
    for _ in range(rounds):
        given = setup()
        start = time.perf_counter()
        work(*given)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def ray_tasks(monkeypatch):
    """Seconds for each, alone and in a batch, from a driver on the cluster: Ray's quickest way."""
    with ray_cluster(nodes=1, cpus=2) as cluster:
        for name, value in cluster.env.items():
            monkeypatch.setenv(name, value)
        import ray

        with ray.init(address=cluster.direct_address, logging_level="ERROR"):
            add = ray.remote(lambda a, b: a + b)
            ray.get([add.remote(1, n) for n in range(500)])
            alone = seconds(lambda: ray.get(add.remote(1, 2)), 1000)
            return alone, seconds(
                lambda: ray.get([add.remote(1, n) for n in range(BATCH)]), 3
            ) / BATCH


def test_a_trivial_invocation(figure, monkeypatch, tmp_path):
    fresh = itertools.count()

    def invocations(runtime):
        def one():
            return [strict(apply(ADD, 1, next(fresh)))]

        def batch():
            return [strict([apply(ADD, 1, next(fresh)) for _ in range(BATCH)])]

        return seconds(runtime.eval, 5000, one), seconds(runtime.eval, 15, batch) / BATCH

    in_memory, on_disk = (invocations(Runtime(store=it)) for it in (False, tmp_path))
    for how, ours, stored, theirs in zip(
        ("alone", "in a batch"), in_memory, on_disk, ray_tasks(monkeypatch), strict=True
    ):
        figure(f"An invocation {how}", ours * 1e6, "µs", "under 5")
        figure(f"An invocation {how}, written to the store on disk", stored * 1e6, "µs")
        figure(f"A Ray task {how}", theirs * 1e6, "µs")
        figure(f"Ray's time over ours, {how}", theirs / ours, "times", "100")


def test_a_scan_of_a_gibibyte_after_a_small_change(figure, cargo_env, monkeypatch, tmp_path):
    monkeypatch.setenv("CARGO_TARGET_DIR", cargo_env["CARGO_TARGET_DIR"])
    words, draw = flow.procedure(WORDS), random.Random(0)
    text = bytes(draw.choices(b"abcde ", k=2 * MIB))

    def scan(checkpoint):
        start = time.perf_counter()
        with Runtime(store=tmp_path / "store") as runtime:
            job = runtime.run(apply(words, runtime.tree_of(checkpoint, scribe)[STABLE]))
        return time.perf_counter() - start, job

    def saved(name):
        """From the disk, so that nothing is in memory but what the system caches."""
        net.checkpoint(name)
        return Checkpoint.load(next((tmp_path / "state").rglob(name)))

    Runtime(store=False).eval(apply(words, [b"compiled"]))
    with Network(state_dir=tmp_path / "state") as net:
        scribe = net.deploy(SCRIBE, cycles=10**16)
        grow(net, scribe, 1024 * MIB)
        for chunk in range(1024):
            put(net, scribe, chunk * MIB, text[chunk : chunk + MIB])
        first, job = scan(saved("first"))
        assert job.ran == 1024 + 2
        later = []
        for change in range(5):
            put(net, scribe, draw.randrange(1000) * MIB + 12345, text[-MIB - change :][:MIB])
            took, job = scan(saved(f"change-{change}"))
            assert job.ran == 2 + 2
            later.append(took)
    figure("The first scan of 1 GiB", first, "s")
    figure("A scan after a change of 1 MiB", statistics.median(later) * 1e3, "ms")
    figure("The first over the later", first / statistics.median(later), "times", "50")


@pytest.mark.parametrize(("who", "fetchers"), [("the runtime", 16), ("each worker", 0)])
def test_delayed_fetches(figure, who, fetchers):
    """200 inputs, each 50 ms away and good for about 10 ms of work."""
    inputs = {it.handle: it.read() for it in (flow.blob(b"%100d" % n) for n in range(200))}

    def fetch(handle):
        time.sleep(0.05)
        return inputs[handle]

    runtime = Runtime(store=False, workers=2, fetchers=fetchers, fetch=fetch)
    runtime.eval(apply(SPIN, 1))
    job = runtime.run([apply(SPIN, 15_000_000, strict(flow.named(it))) for it in inputs])
    figure(f"Delayed fetches by {who}", job.seconds, "s")
    figure(f"Delayed fetches by {who}, idle", 100 * job.idle, "%")
