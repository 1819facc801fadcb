"""The pool of warm instances: what it lets go, and what it does once it is full."""

import sys
from pathlib import Path

import pytest

from cannery_emulator import _native
from engine.harness import rejected
from support.shorthand import about
from support.wat import canister, numbers, update

INSTANCES = 1024


def saying(number):
    return canister(
        "(func $recur (call $recur))",
        update("overflow", "(call $recur)"),
        update("say", f"(call $reply_i64 (i64.const {number}))"),
    )


def test_a_canister_that_lost_its_instance_takes_over_none_of_another_module(net):
    _native.evict_instances()
    first, other = net.deploy(saying(1)), saying(2)
    with rejected("IC0502", "stack overflow"):
        net.update(first, "overflow")

    for _ in range(INSTANCES):
        assert numbers(net.update(net.deploy(other), "say")) == [2]

    assert numbers(net.update(first, "say")) == [1]


@pytest.mark.skipif(sys.platform != "linux", reason="It counts the process's mappings.")
def test_a_deleted_canister_leaves_no_instance(net):
    def mappings_after(canisters):
        for _ in range(canisters):
            net.update(gone := net.deploy(saying(1)), "say")
            net.management.stop_canister(about(gone))
            net.management.delete_canister(about(gone))
        return len(Path("/proc/self/maps").read_text().splitlines())

    _native.evict_instances()
    before = mappings_after(1)
    assert mappings_after(100) < before + 100  # An instance has six.
