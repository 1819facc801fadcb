"""Checkpoints of large states. They need 15 GiB of disk, and give it back."""

import itertools
import json
import random
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cannery import Network
from cannery_emulator.folder import Folder
from support.folders import bytes_on_disk, checkpoints, problems
from support.shorthand import MIB
from support.stamper import MODULE, PAGES_IN_MIB, stamps

SMALL, LARGE = 400, 4096
STEP = 64 * PAGES_IN_MIB
CYCLES = 10**18


class State:
    """A folder in which one canister has written to every page of that much stable memory."""

    def __init__(self, folder, mib):
        self.folder, self.span = folder, mib * PAGES_IN_MIB
        self.random, self.values = random.Random(0), itertools.count(2)
        with self.open() as net:
            self.canister = net.deploy(MODULE, cycles=CYCLES).id
            for first in range(0, self.span, STEP):
                self.stamp(net, 1, first=first, count=min(STEP, self.span - first))

    def open(self):
        return Network(state_dir=self.folder)

    def stamp(self, net, value, **where):
        net.update(self.canister, "stamp_stable", stamps(value, span=self.span, **where))

    def change(self, net, pages=PAGES_IN_MIB):
        """Pages from all over the memory. The stride is a prime, so none is met twice."""
        stride = self.random.choice([7_919, 104_729, 611_953, 1_299_709])
        first = self.random.randrange(self.span)
        self.stamp(net, next(self.values), first=first, count=pages, stride=stride)


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    root = tmp_path_factory.mktemp("states")
    try:
        yield {mib: State(root / str(mib), mib) for mib in (SMALL, LARGE)}
    finally:
        shutil.rmtree(root)


@pytest.fixture
def scratch(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.fixture
def tell(benchmark, capsys):
    """Reports figures that are not the benchmark's time."""

    def tell(target, **figures):
        benchmark.extra_info.update(figures)
        with capsys.disabled():
            print(f"\n{target}:", ", ".join(f"{key} {it:,.2f}" for key, it in figures.items()))

    return tell


@pytest.mark.benchmark(group="a checkpoint after 1 MiB of changes: of 4 GiB at most 2x of 400 MiB")
@pytest.mark.parametrize("mib", [SMALL, LARGE])
def test_checkpoint(benchmark, states, mib):
    with states[mib].open() as net:
        saved = benchmark.pedantic(net.checkpoint, setup=lambda: states[mib].change(net), rounds=20)
        assert saved.height == net.height


@pytest.mark.benchmark(group="updates until a background checkpoint of 4 GiB is taken in")
def test_pause(benchmark, states, tell):
    """The baseline is the longest of as many calls with no checkpoint. Each call syncs the log."""
    state, during, without = states[LARGE], [], []

    def timed(step):
        began = time.perf_counter()
        step()
        return (time.perf_counter() - began) * 1000

    def update():
        state.stamp(net, next(state.values), count=1)

    def prepare():
        net.advance(500 - net.height % 500)
        net.checkpoint()
        without.append(max(timed(update) for _ in range(100)))
        state.change(net)
        net.advance(499 - net.height % 500)
        time.sleep(0.5)  # for the rest that follows a slow checkpoint

    def pass_a_checkpoint():
        last, times = checkpoints(state.folder)[-1], []
        while checkpoints(state.folder)[-1] == last:
            times.append(timed(update))
        during.append(max(times + [timed(update) for _ in range(50)]))

    with state.open() as net:
        benchmark.pedantic(pass_a_checkpoint, setup=prepare, rounds=20)
    tell(
        "The longest call around each of 20 checkpoints, in ms (under 10)",
        median=statistics.median(during),
        worst=max(during),
        median_without=statistics.median(without),
        worst_without=max(without),
    )


@pytest.mark.benchmark(group="opening 4 GiB, and a first update: under 1 s")
@pytest.mark.parametrize("mib", [SMALL, LARGE])
def test_open(benchmark, states, mib):
    state, opened = states[mib], []

    def open_and_update():
        opened.append(state.open())
        state.change(opened[-1], pages=1)

    benchmark.pedantic(open_and_update, teardown=lambda: opened.pop().close(), rounds=10)


@pytest.mark.benchmark(group="importing 4 GiB into a folder that lacks 1 MiB of it")
def test_sync(benchmark, states, scratch, cli, write, tell):
    state, folder = states[LARGE], Folder(states[LARGE].folder).core
    write("icp.yaml", "canisters: []")

    def export(name):
        with state.open() as net:
            state.change(net)
            net.checkpoint(name)
        folder.export(name, scratch / "export")

    def fetched_mib(name):
        report = cli("checkpoint", "import", "export", name, "--json").stdout
        return json.loads(report)["fetched_bytes"] / MIB

    export("before")
    whole = fetched_mib("before")
    export("after")
    moved = benchmark.pedantic(fetched_mib, ["after"])
    tell("MiB fetched after 1 MiB of changes (under 5)", moved=moved, into_an_empty_folder=whole)


@pytest.mark.benchmark(group="100 checkpoints of random writes to 400 MiB")
@pytest.mark.parametrize("mib_each", [4, 40])
def test_disk_overhead(benchmark, scratch, tell, mib_each):
    state, ratios = State(scratch, SMALL), []

    def change():
        ratios.append(bytes_on_disk(scratch) / (SMALL * MIB))
        state.change(net, mib_each * PAGES_IN_MIB)

    with state.open() as net:
        benchmark.pedantic(net.checkpoint, setup=change, rounds=100)
    last = bytes_on_disk(scratch) / (SMALL * MIB)
    assert problems(scratch) == []
    target = f"The folder over the state, with {mib_each} MiB a checkpoint (under 2.5)"
    tell(target, at_the_end=last, at_most=max(last, *ratios))


FILL = """
import runpy, sys
from pathlib import Path

sys.path.insert(0, str(Path(sys.argv[1]).parents[1]))
runpy.run_path(sys.argv[1])["State"](Path(sys.argv[2]), 8192)
"""


@pytest.mark.benchmark(group="writing 8 GiB of stable memory")
def test_memory(benchmark, scratch, tell):
    """Anonymous memory is the process's own. The rest is files, which the system can drop."""
    peaks = {"RssAnon": 0, "VmHWM": 0}

    def fill():
        with subprocess.Popen([sys.executable, "-c", FILL, __file__, scratch]) as child:
            while child.poll() is None:
                for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
                    if (key := line.partition(":")[0]) in peaks:
                        peaks[key] = max(peaks[key], int(line.split()[1]) / 1024)
                time.sleep(0.01)
        return child.returncode

    assert benchmark.pedantic(fill) == 0
    assert bytes_on_disk(scratch) > 8192 * MIB
    tell("Peak MiB (under 2,048)", anonymous=peaks["RssAnon"], resident=peaks["VmHWM"])
