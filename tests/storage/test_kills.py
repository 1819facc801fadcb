"""`SIGKILL` under load. `CANNERY_KILLS` is how many each victim gets, and `-s` says where."""

import itertools
import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from cannery import CanneryError, Network, Reject
from cannery_emulator import control
from cannery_emulator.folder import Folder
from support.folders import checkpoints, problems, subnet_folder, subnet_status
from support.stamper import MODULE, expected_fold, fold, stamps
from support.tally import eventually
from support.wat import words

KILLS = int(os.environ.get("CANNERY_KILLS", "3"))
SPAN, COUNT, STRIDE = 2048, 128, 37

# A folder that had to fall back on an earlier checkpoint was damaged by the kill.
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def update_number(number):
    return stamps(number, span=SPAN, first=number * 997, count=COUNT, stride=STRIDE)


class Ledger:
    """What one canister has been sent, and what it must therefore hold."""

    def __init__(self, net):
        self.canister = net.deploy(MODULE, cycles=10**18).id
        self.sent = 0
        self.kept = set()

    def send(self, net):
        self.sent += 1
        net.update(self.canister, "stamp_stable", update_number(self.sent))
        self.kept.add(self.sent)

    def audit(self, net):
        """An update that had no answer may have run. Once it is seen to have, it must stay."""
        tallies = net.query(self.canister, "tallies", words(self.sent + 1))
        applied = [number for number, times in enumerate(tallies) if times]
        assert max(tallies) == 1, "an update was applied twice"
        assert self.kept <= set(applied), "an update was lost"
        assert fold(net, self.canister) == expected_fold(*map(update_number, applied))
        self.kept = set(applied)


def phase(folder):
    """A tip that is writing an overlay, and has not linked all of the last ones, is merging."""
    tip = subnet_folder(folder) / "tip"
    with suppress(FileNotFoundError):
        names = {it.name for it in tip.iterdir()}
        earlier = {it.name for it in checkpoints(folder)[-1].glob("*.overlay")}
        return "merge" if "overlay" in names and earlier - names else "checkpoint"
    return "round"


class Killer:
    """A third of its kills fall anywhere. The rest go on to a moment in a checkpoint or a merge."""

    def __init__(self, folder, seed):
        self.folder = folder
        self.random = random.Random(seed)
        self.aims = itertools.cycle([None, "checkpoint", "merge"])
        self.hits = Counter()

    def kill(self, writer, *others):
        aim, deadline = next(self.aims), time.monotonic() + 120
        time.sleep(self.random.uniform(0, 0.2))
        while True:
            os.kill(writer, signal.SIGSTOP)  # so that what is seen is what the kill leaves
            hit = phase(self.folder)
            if aim in (None, hit) or time.monotonic() > deadline:
                break
            os.kill(writer, signal.SIGCONT)
            time.sleep(self.random.uniform(0, 0.005))
        for pid in (*others, writer):
            os.kill(pid, signal.SIGKILL)
        assert aim in (None, hit), f"no {aim} was ever seen"
        self.hits[hit] += 1


@pytest.fixture
def killer(folder, request):
    killer = Killer(folder, seed=request.node.name)
    yield killer
    print(f"\n{request.node.name}: kills by phase: {dict(killer.hits)}")


def repeat(step, is_over):
    """Only a network that has been killed may fail to answer, and it rejects nothing."""
    while not is_over.is_set():
        try:
            step()
        except Reject:
            raise
        except CanneryError:
            if not is_over.wait(5):
                raise


@pytest.mark.parametrize("with_supervisor", [False, True], ids=["subnet", "supervisor"])
def test_killing_a_served_network(folder, serve, killer, with_supervisor):
    ledgers = [Ledger(serve()) for _ in range(2)]

    def order_a_checkpoint():
        Folder(folder).core.delete(control.order(folder, "save", name=None, notes="")["name"])

    for kills in range(1, KILLS + 1):
        net, is_over = serve(), threading.Event()
        for ledger in ledgers:
            ledger.send(net)
        victims = [subnet_status(folder)["pid"], *[control.find(folder).pid] * with_supervisor]
        steps = [order_a_checkpoint, *(lambda it=it, net=net: it.send(net) for it in ledgers)]
        with ThreadPoolExecutor(len(steps)) as pool:
            loads = [pool.submit(repeat, step, is_over) for step in steps]
            try:
                killer.kill(*victims)
            finally:
                is_over.set()
        for load in loads:
            load.result()

        if with_supervisor:
            eventually(lambda: not control.find(folder))
        for ledger in ledgers:
            ledger.audit(serve())
        after = subnet_status(folder)
        assert (after["restarts"], after["notices"]) == (0 if with_supervisor else kills, [])

    assert problems(folder) == []
    Folder(folder).core.replay()


WRITER = f"""
import itertools, sys
from cannery import Network
from support.stamper import stamps

folder, canister, first = sys.argv[1:]
net = Network(state_dir=folder)
for number in itertools.count(int(first)):
    arg = stamps(number, span={SPAN}, first=number * 997, count={COUNT}, stride={STRIDE})
    net.update(canister, "stamp_stable", arg)
    print(number, flush=True)
    if number % 10 == 0:
        net.checkpoint()
    elif number % 10 == 5:
        net.advance(500)  # which sets one going in the background
"""


def test_killing_a_process_with_a_state_dir(folder, python, killer):
    with Network(state_dir=folder) as net:
        ledger = Ledger(net)

    for kills in range(KILLS):
        program = python(WRITER, folder, ledger.canister, ledger.sent + 1)
        with subprocess.Popen(**program, stdout=subprocess.PIPE) as writer:
            try:
                first = writer.stdout.readline()
                killer.kill(writer.pid)
            finally:
                writer.kill()
            ledger.kept.update(map(int, [first, *writer.stdout]))
        ledger.sent = max(ledger.kept) + 1
        # Opening clears up, so every other writer meets the folder as the kill left it.
        if kills % 2 or kills == KILLS - 1:
            with Network(state_dir=folder) as net:
                ledger.audit(net)

    assert problems(folder) == []
    Folder(folder).core.replay()
