"""The pool of warm instances, once it is full."""

from cannery_emulator import _native
from engine.harness import rejected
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
