import inspect

import pytest
from wasmtime import wat2wasm

from cannery import Network, Reject
from cannery.cdk import management
from support.cdk import SOURCES

CHILD = bytes(
    wat2wasm("""
    (module
      (import "ic0" "debug_print" (func $print (param i32 i32)))
      (memory 1)
      (data (i32.const 0) "born")
      (global (export "count") (mut i64) (i64.const 7))
      (func (export "canister_init") (call $print (i32.const 0) (i32.const 4)))
      (@custom "icp:public motto" "onwards"))
    """)
)


@pytest.fixture(scope="module")
def world():
    net = Network()
    return net, net.deploy(SOURCES / "manager.py")


def test_it_has_every_method_that_the_emulator_has(world):
    typed = dict(inspect.getmembers(management, inspect.iscoroutinefunction))
    handle = world[0].management

    assert typed.keys() < set(dir(handle))
    for untyped in set(dir(handle)) - {"id", *typed}:
        with pytest.raises(Reject, match="Cannery lacks"):
            handle[untyped](None)


def test_the_life_of_a_canister(world):
    assert world[1].life(CHILD) == ["creation", "install", "upgrade", "reinstall"]


def test_snapshots(world):
    assert world[1].copy_snapshot(CHILD) == b"copy"


def test_subnet_info_and_randomness(world):
    net, manager = world

    (version, first), (_, second) = (manager.about(net.subnets[0].id) for _ in range(2))

    assert version
    assert len(first) == 32
    assert first != second
