"""When a served network makes blocks, and what its folder keeps."""

import os
import signal
import time

import pytest

from cannery import CanneryError, Network, connect
from cannery_emulator import control
from support.tally import eventually, tally


@pytest.fixture
def net(folder, owner):
    return connect(control.find(folder).url, identity=owner)


def subnet(folder):
    """Asking makes no block."""
    return control.status(folder)["subnets"][0]


def test_an_idle_network_makes_no_blocks_and_a_timer_wakes_it(folder, kv):
    before = subnet(folder)["height"]
    time.sleep(1.5)
    assert subnet(folder)["height"] == before

    began = time.time_ns()
    kv.arm(10**9)
    eventually(lambda: subnet(folder)["time_ns"] >= began + 10**9)  # with no request to prompt it

    eventually(lambda: kv.total() == 1000)


def test_a_served_folder_opens_in_process_and_back(folder, kv, owner):
    kv.add(5)
    with pytest.raises(CanneryError, match="in use by another network"):
        Network(state_dir=folder)
    height = subnet(folder)["height"]
    control.stop(folder)

    with Network(state_dir=folder) as local:
        assert local.height == height
        assert local.canister(kv.id).add(1) == 6

    assert connect(control.start(folder, 0).url, identity=owner).canister(kv.id).total() == 6


def test_a_call_made_while_the_subnet_is_down_waits_and_runs_once(folder, kv):
    kv.add(1)
    os.kill(subnet(folder)["pid"], signal.SIGKILL)

    assert kv.add(1) == 2
    assert subnet(folder)["restarts"] == 1


def test_a_block_that_a_crash_cut_short_is_dropped(folder, kv, owner):
    kv.add(5)
    control.stop(folder)
    with max(folder.glob("current/subnet-0/log/0*")).open("ab") as log:
        log.write(b"\x40\x00\x00")

    again = connect(control.start(folder, 0).url, identity=owner)

    assert again.canister(kv.id).add(1) == 6
    assert again.deploy(tally()).id != kv.id


def test_a_connection_outlives_a_restart_on_the_same_port(tmp_path, owner):
    with control.bind(0) as reserved:  # bound, so that nobody is handed it, but not listening
        port = reserved.getsockname()[1]
        try:
            kv = connect(control.start(tmp_path, port).url, identity=owner).deploy(tally())
            kv.add(1)
            control.stop(tmp_path)
            control.start(tmp_path, port)

            assert kv.add(1) == 2
        finally:
            control.stop(tmp_path)
