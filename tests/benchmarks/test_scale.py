"""Ten times the usual canisters, state and history, beside the usual.

Each size runs in a process of its own, which times its steps and reports its peak memory. A step
whose work is ten times as much should take about ten times as long, and any other no longer.
`test_many_canisters.py`, `test_storage.py` and `test_dashboard.py` go further in one way each.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from cannery import Checkpoint, Network
from cannery_emulator import _native
from cannery_emulator.folder import Folder
from support import stamper

COUNTER = Path(__file__).with_name("counter.wat")
RUNS = 3
CALLS = 3_000  # as many as lie between two checkpoints of the most canisters


class Steps:
    """Processor time, so that waits for the disk do not blur the ratios."""

    def __init__(self, folder):
        self.folder, self.seconds = folder / "network", {}

    @contextmanager
    def __call__(self, name, *, work):
        began = time.process_time()
        yield
        self.seconds[name] = time.process_time() - began, work

    @contextmanager
    def saved(self, name, net, *, work):
        """It ends in a checkpoint, or a later step would pay for what is not written yet."""
        with self(name, work=work):
            yield
            net.checkpoint()

    def keep(self, net, use):
        """What is done with any state. `use` is the same small piece of work at each size."""
        with self.saved("using it", net, work=1):
            for _ in range(CALLS):
                use(net)
        with self("forking it and using the fork", work=1):
            for _ in range(CALLS // 10):
                use(net.fork())
        with self("hashing and exporting it", work=10):
            net.state_hash()
            net.checkpoint().export(self.folder.with_suffix(".ckpt"))
            net.close()
        with self("opening it", work=10):
            Network(state_dir=self.folder).close()
        with self("loading the export", work=10):
            Checkpoint.load(self.folder.with_suffix(".ckpt"))


def counter():
    return _native.assemble_wat(COUNTER.read_text(), COUNTER)


def canisters(steps, net, count):
    module = counter()
    with steps.saved("deploying and calling each", net, work=10):
        for _ in range(count):
            (last := net.deploy(module)).increment()
    steps.keep(net, lambda net: net.update(last.id, "increment"))


def state(steps, net, mib):
    canister, span = net.deploy(stamper.MODULE, cycles=10**18).id, mib * stamper.PAGES_IN_MIB

    def stamp(net, value, **where):
        net.update(canister, "stamp_stable", stamper.stamps(value, span=span, **where))

    with steps.saved("writing it", net, work=10):
        for first in range(0, span, stamper.PAGES_IN_MIB):
            stamp(net, 1, first=first, count=stamper.PAGES_IN_MIB)
    steps.keep(net, lambda net: stamp(net, 2, count=1))


def history(steps, net, calls):
    """The clock hardly moves, so the subnet remembers every answer."""
    canister = net.deploy(counter())
    with steps.saved("making the calls", net, work=10):
        for _ in range(calls):
            canister.increment()
    steps.keep(net, lambda net: net.update(canister.id, "increment"))
    with steps("replaying the log that is kept", work=10), Folder(steps.folder).locked() as folder:
        folder.replay()


USUAL = {canisters: (300, "canisters"), state: (100, "MiB of state"), history: (3_000, "calls")}


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(subject, size, folder):
    """Memory is counted from an empty network's, and includes the files that are mapped."""
    steps = Steps(folder)
    net = Network(state_dir=steps.folder)
    Network().deploy(counter()).increment()
    before = peak_mib()
    subject(steps, net, size)
    return {"seconds": steps.seconds, "mib": peak_mib() - before}


def in_a_process(subject, size, folder):
    folder.mkdir()
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, __file__, subject.__name__, str(size), folder]
    try:
        return json.loads(subprocess.check_output(command, env=env))
    finally:
        shutil.rmtree(folder)


@pytest.mark.parametrize("subject", USUAL)
def test_ten_times(tmp_path, figure, subject):
    size, unit = USUAL[subject]
    usual, tenfold = (
        [in_a_process(subject, it, tmp_path / "run") for _ in range(RUNS)]
        for it in (size, 10 * size)
    )
    title = f"{10 * size:,} over {size:,} {unit}"

    for step, (_, work) in usual[0]["seconds"].items():
        small, large = (min(it["seconds"][step][0] for it in runs) for runs in (usual, tenfold))
        figure(f"{title}, {step} ({small * 1000:,.0f} ms)", large / small, "times", f"{work}")
    small, large = (min(it["mib"] for it in runs) for runs in (usual, tenfold))
    figure(f"{title}, peak memory ({small:,.0f} MiB)", large / small, "times", "10")


if __name__ == "__main__":
    name, size, folder = sys.argv[1:]
    print(json.dumps(measure(globals()[name], int(size), Path(folder))))
