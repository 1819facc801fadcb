"""A served network under a light, mixed load, which lasts `CANNERY_SOAK_MINUTES`.

    CANNERY_SOAK_MINUTES=30 pytest tests/benchmarks/test_soak.py

The load leaves the state as large as it found it. Memory still rises at first, while the ingress
history and the windows of recent calls fill, so its trend is that of the second half.
"""

import os
import statistics
import time
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pytest

from cannery import Reject
from cannery_emulator import control
from cannery_emulator.folder import Folder
from cannery_emulator.plan import Plan, SubnetPlan
from support import load, stamper
from support.envelopes import Key
from support.served import serving
from support.shorthand import MIB, about
from support.tally import tally

MINUTES = float(os.environ.get("CANNERY_SOAK_MINUTES", "0"))
SAMPLES = 30
SECONDS_A_LAP = 1
STAMPED_PAGES = 16 * stamper.PAGES_IN_MIB
# A checkpoint that is being written holds a few files for a moment, and pools grow on demand.
SPARE_FILES, SPARE_THREADS = 4, 4
# Each subnet keeps 10 checkpoints of 5 files, which share 16 older overlays and the modules.
FOLDER_FILES = 150

pytestmark = pytest.mark.skipif(not MINUTES, reason="CANNERY_SOAK_MINUTES says how long it lasts.")


class Mix:
    """Each lap does a little of everything, and checks the answers."""

    def __init__(self, served):
        self.served, self.net, self.key = served, served.net, Key()
        self.modules = [tally(version) for version in (1, 2)]
        self.tallies = [self.net.deploy(self.modules[0], subnet=it) for it in self.net.subnets]
        self.stamper = self.net.deploy(stamper.MODULE)
        self.net.update(self.stamper, "stamp_stable", stamper.stamps(1, span=STAMPED_PAGES))

    def lap(self, number):
        self.call(number)
        self.hang_up()
        if number % 3 == 0:
            self.look()
        if number % 5 == 0:
            self.make_and_delete(number)
        if number % 10 == 0:
            self.upgrade(number // 10)
        if number % 20 == 0:
            self.save_and_delete(f"lap-{number}")

    def call(self, number):
        near, far = self.tallies[number % 2], self.tallies[1 - number % 2]
        assert near.add(1) == near.total()
        near.say(f"lap {number}")
        near.relay(far.id, "total")
        with pytest.raises(Reject):
            far.fail()
        stamps = stamper.stamps(2, span=STAMPED_PAGES, first=number * 16, count=16)
        self.net.update(self.stamper, "stamp_stable", stamps)
        kinds = [("call", "add")] * 3 + [("query", "total"), ("query", "whoami")] * 4
        requests = [load.signed(kind, self.key, far.id, method) for kind, method in kinds]
        assert {it.status for it in load.in_turn(self.served.url, requests, 3)} <= {200, 202}

    def hang_up(self):
        """Before a request, in its head, in its body, and before its answer."""
        request = load.signed("call", self.key, self.tallies[0].id, "add")
        for sent in 0, 20, len(request) - 20, len(request):
            with load.stalled(self.served.url, request[:sent], 1):
                pass

    def look(self):
        canister = self.tallies[0].id
        for question in "clock", "network", "canisters", "calls", "checkpoints":
            self.served.ask(question)
        self.served.ask("canister", canister=canister)
        self.served.ask("call", name=self.served.ask("calls", limit=1)["calls"][0]["id"])
        assert self.served.http.get("/_/metrics").status_code == 200

    def make_and_delete(self, number):
        canister = self.net.deploy(self.modules[0], subnet=number % 2)
        assert canister.add(number) == canister.total() == number
        self.net.management.stop_canister(about(canister))
        self.net.management.delete_canister(about(canister))

    def upgrade(self, turn):
        for canister in self.tallies:
            self.net.upgrade(canister, self.modules[turn % 2])
            assert canister.version() == 1 + turn % 2

    def save_and_delete(self, name):
        folder = Folder(self.served.folder)
        folder.save(name, notes="")
        folder.core.delete(name)


class Process(NamedTuple):
    own_mib: float
    """Without mapped files, which the system can drop."""
    files: int
    mappings: int
    threads: int
    cpu_seconds: float


def processes(pid):
    """A process and all that descend from it, by id."""
    root = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (root / "status").read_text().splitlines())
    user, system = (root / "stat").read_text().rpartition(")")[2].split()[11:13]
    found = {
        pid: Process(
            own_mib=int(status["RssAnon"].split()[0]) / 1024,
            files=len(list((root / "fd").iterdir())),
            mappings=len((root / "maps").read_text().splitlines()),
            threads=int(status["Threads"]),
            cpu_seconds=(int(user) + int(system)) / os.sysconf("SC_CLK_TCK"),
        )
    }
    for child in Path("/proc").glob("[0-9]*"):
        if _parent(child) == pid:
            found |= processes(int(child.name))
    return found


def _parent(process):
    try:
        return int((process / "stat").read_text().rpartition(")")[2].split()[1])
    except OSError:  # It has ended.
        return None


class Sample(NamedTuple):
    minute: float
    laps: int
    processes: dict[int, Process]
    folder_files: int
    folder_mib: float

    def __str__(self):
        each = (
            f"{it.own_mib:6.1f} MiB {it.files:3} files {it.mappings:4} maps {it.threads:2} threads"
            for it in self.processes.values()
        )
        folder = f"{self.folder_mib:5.1f} MiB in {self.folder_files} files"
        return " | ".join([f"{self.minute:4.1f} min {self.laps:5} laps", *each, folder])


def folder_size(folder):
    """Its files, and their MiB. One with several names counts once."""
    try:
        files = [it.stat() for it in folder.rglob("*") if it.is_file()]
    except FileNotFoundError:  # A checkpoint was moved meanwhile.
        return folder_size(folder)
    sizes = {it.st_ino: it.st_blocks * 512 for it in files}
    return len(sizes), sum(sizes.values()) / MIB


def soak(served):
    mix, supervisor = Mix(served), control.find(served.folder).pid
    began, laps = time.monotonic(), count()
    for sample in range(1, SAMPLES + 1):
        for lap in laps:
            next_lap = time.monotonic() + SECONDS_A_LAP
            mix.lap(lap)
            time.sleep(max(next_lap - time.monotonic(), SECONDS_A_LAP / 4))
            if (minute := (time.monotonic() - began) / 60) >= MINUTES * sample / SAMPLES:
                break
        yield Sample(minute, lap + 1, processes(supervisor), *folder_size(served.folder))


def test_nothing_leaks(tmp_path, capsys, figure):
    samples = []
    with serving(tmp_path, Plan((SubnetPlan(),) * 2)) as served, capsys.disabled():
        print("\nThe supervisor | each subnet's replica | the folder")
        for sample in soak(served):
            samples.append(sample)
            print(sample, flush=True)
    early, late, last = samples[: SAMPLES // 3], samples[SAMPLES // 2 :], samples[-1]

    def trend(amounts):
        return statistics.linear_regression([it.minute for it in late], amounts).slope

    assert {tuple(it.processes) for it in samples} == {tuple(last.processes)}
    names = dict(zip(last.processes, ["The supervisor", "Replica 0", "Replica 1"], strict=True))
    for pid, name in names.items():
        figure(f"{name}'s memory", trend([it.processes[pid].own_mib for it in late]), "MiB/min")
    figure("The folder", trend([it.folder_mib for it in late]), "MiB/min")
    cpu_seconds = sum(it.cpu_seconds for it in last.processes.values())
    figure("The network's load", cpu_seconds / (60 * last.minute), "cores")

    for pid, name in names.items():
        before, after = [it.processes[pid] for it in early], last.processes[pid]
        assert after.files <= max(it.files for it in before) + SPARE_FILES, name
        assert after.threads <= max(it.threads for it in before) + SPARE_THREADS, name
    assert last.folder_files <= FOLDER_FILES
