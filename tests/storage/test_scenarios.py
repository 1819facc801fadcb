"""What people have lost their local state to."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from cannery import Network
from cannery_emulator import control
from support.folders import subnet_status
from support.shorthand import DAY, SECOND
from support.tally import eventually, tally


def test_after_the_machine_dies_data_ids_and_root_key_are_kept(folder, serve):
    net = serve()
    kv = net.deploy(tally())
    kv.add(5)
    before = subnet_status(folder)
    for pid in control.find(folder).pid, before["pid"]:
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: not control.find(folder))

    again = serve()

    assert again._root_subnet == before["id"]  # which follows from the root key
    assert again.canister(kv.id).add(1) == 6
    assert again.deploy(tally()).id != kv.id
    assert subnet_status(folder)["time_ns"] > before["time_ns"]


@pytest.fixture
def from_tomorrow(folder):
    """A canister and the time, in a folder that was left before the clock stepped back a day."""
    with Network(state_dir=folder) as net:
        net.advance(max(0, time.time_ns() - net.time_ns) // SECOND + DAY)
        return net.deploy(tally()).id, net.time_ns


def test_time_does_not_follow_a_clock_that_steps_back(folder, serve, from_tomorrow):
    canister, *times = from_tomorrow
    for total in 1, 2:
        assert serve().canister(canister).add(1) == serve().canister(canister).total() == total
        times.append(subnet_status(folder)["time_ns"])
        control.stop(folder)
    assert times[0] < times[1] < times[2]


def test_timers_fire_after_the_clock_has_stepped_back(serve, from_tomorrow):
    kv = serve().canister(from_tomorrow[0])
    kv.arm(SECOND // 100)
    eventually(lambda: kv.total() == 1000, seconds=10)


def test_status_tells_of_each_process_that_died(folder, serve):
    kv = serve().deploy(tally())
    assert (subnet_status(folder)["restarts"], subnet_status(folder)["last_exit"]) == (0, None)

    for restarts, cause in enumerate([signal.SIGKILL, signal.SIGTERM], 1):
        assert kv.add(1) == restarts
        os.kill(subnet_status(folder)["pid"], cause)

        assert kv.total() == restarts
        subnet = subnet_status(folder)
        assert (subnet["restarts"], cause.name in subnet["last_exit"]) == (restarts, True)


OFFLINE = """
import fcntl, socket, struct, sys
from pathlib import Path
from cannery import Identity, connect
from cannery_emulator import control
from support.tally import tally

SET_FLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
folder = Path(sys.argv[1])
try:
    print(connect(control.start(folder, 0).url, identity=Identity()).deploy(tally()).add(5))
finally:
    control.stop(folder)
"""


def test_it_starts_with_no_network_but_loopback(folder, python):
    alone = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*alone, "true"], check=False).returncode:
        pytest.skip("It takes a network namespace.")
    program = python(OFFLINE, folder)
    program["args"][:0] = alone
    assert subprocess.check_output(**program, timeout=120) == "5\n"
