"""tests/canisters/cdk/oracle.py, and calls to the management canister through it."""

from functools import cache

from cannery import Network, Reject, Subnet
from cannery.candid import management
from support import wat
from support.cdk import SOURCES
from support.shorthand import T

ORACLE = SOURCES / "oracle.py"


@cache
def _deployed(subnet):
    net = Network([subnet], backtraces=False)
    return net, net.deploy(ORACLE, cycles=1_000 * T)


class Oracle:
    """On a network of its own. `refund` is what came back with the last answer."""

    def __init__(self, **subnet):
        net, canister = _deployed(Subnet(**subnet))
        self.net = net.fork()
        self.canister = self.net.canister(canister)
        self.refund = None

    def submit(self, method, request, cycles=T):
        arg = management().method(method).encode((request,))
        return self.canister.relay.submit(method, arg, cycles)

    def finish(self, method, call):
        answer = call.result()
        self.refund = answer["refund"]
        if answer["reply"] is None:
            raise Reject(answer["code"], None, answer["message"])
        return management().method(method).decode(answer["reply"])

    def ask(self, method, request, cycles=T):
        return self.finish(method, self.submit(method, request, cycles))


def flood(method, request, cycles, times):
    """A module whose `send` makes that call so many times, and ignores the answers."""
    arg = management().method(method).encode((request,))
    return wat.canister(
        wat.data(0, method),
        wat.data(64, arg),
        "(table 1 funcref) (elem (i32.const 0) $ignore) (func $ignore (param i32))",
        wat.update(
            "send",
            "(local $sent i32) (loop",
            wat.ic0("call_new", 0, 0, 0, len(method)),
            wat.ic0("call_data_append", 64, len(arg)),
            wat.ic0("call_cycles_add128", 0, cycles),
            "(drop (call $call_perform))",
            "(local.tee $sent (i32.add (local.get $sent) (i32.const 1)))",
            f"(br_if 0 (i32.lt_u (i32.const {times}))))",
        ),
    )
