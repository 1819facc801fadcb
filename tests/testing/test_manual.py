"""Messages held by hand, and Python objects in canisters' places."""

from pathlib import Path

import pytest

from cannery import Network, Principal, Reject, RejectCode, Subnet, UsageError
from cannery.testing import explore
from support.tally import tally

RELAY = Path(__file__).parents[1] / "support" / "relay.wat"
REPLIED, REJECTED = 64, 128
BANK = """service : {
  add : () -> (); deposit : (nat, text) -> (nat, principal); refuse : () -> ();
  crash : () -> (); balance : () -> (nat) query; peek : () -> (nat) query; missing : () -> ()
}"""


class Bank:
    def __init__(self):
        self.deposits = []

    def add(self):
        self.deposits.append(1)

    def deposit(self, amount, _memo, *, caller):
        self.deposits.append(amount)
        return sum(self.deposits), caller

    def refuse(self):
        raise Reject(RejectCode.CANISTER_REJECT, None, "closed")

    def crash(self):
        self.deposits.append(1000)
        raise KeyError("oops")

    def balance(self):
        return sum(self.deposits)

    def peek(self):
        self.deposits.append(1000)
        return 0


@pytest.fixture(params=[0, 1], ids=["one subnet", "across subnets"])
def pair(request):
    net = Network([Subnet(), Subnet()])
    caller, callee = net.deploy(RELAY), net.deploy(RELAY, subnet=request.param)

    def send(tag, *, is_bounded=False):
        return net.submit(caller, "run", bytes([tag, is_bounded]) + bytes(callee.id))

    def journals():
        return [list(net.query(it, "journal")) for it in (caller, callee)]

    return net, callee, send, journals


def test_held_requests_are_released_rejected_and_timed_out(pair):
    net, callee, send, journals = pair
    with net.hold(callee=callee, method="run"):
        calls = [send(1), send(2), send(3, is_bounded=True)]
        first, second, third = net.held()
        assert (first.receiver, first.method, first.payload) == (callee.id, "run", b"\1")
        with pytest.raises(UsageError, match="Only held messages are left"):
            calls[0].result()

        first.reject()
        second.release()
        third.time_out()

        assert net.held() == []
    assert journals()[1] == [2, 3]
    assert journals()[0][3:] == [1 + REJECTED, 2 + REPLIED, 3 + REJECTED]


def test_requests_keep_their_order_and_replies_need_not(pair):
    net, _, send, journals = pair
    with net.hold(replies=True):
        with net.hold():
            send(1), send(2)
            net.held()[1].release()
            assert journals()[1] == []
        net.held()[1].release()
    net.settle()
    assert journals() == [[1, 2, 2 + REPLIED, 1 + REPLIED], [1, 2]]


def test_a_fate_that_mainnet_could_not_give_is_refused(pair):
    net, _, send, _ = pair
    with net.hold(replies=True):
        send(1)
        (reply,) = net.held()
        with pytest.raises(UsageError, match="Only a bounded-wait call"):
            reply.time_out()
        with pytest.raises(UsageError, match="never turns a response back"):
            reply.reject()
        reply.release()
        with pytest.raises(UsageError, match="no longer held"):
            reply.release()


def test_a_stand_in_answers_users_and_canisters_at_any_id():
    net, alice = Network(), Principal.named("alice")
    bank = net.stand_in(Bank(), BANK, canister_id="ryjl3-tyaaa-aaaaa-aaaba-cai")

    assert net.canister(bank, caller=alice).deposit(5, "rent") == (5, alice)
    net.deploy(tally()).relay(Principal("ryjl3-tyaaa-aaaaa-aaaba-cai"), "add")

    assert bank.balance() == 6


def test_a_stand_in_fails_and_forgets_as_a_canister_does():
    net = Network()
    bank = net.stand_in(Bank(), BANK)
    for method, text in ("refuse", "IC0406: closed"), ("crash", "KeyError"), ("missing", "missing"):
        with pytest.raises(Reject, match=text):
            bank[method]()
    bank.peek()
    assert bank.balance() == 0


def test_a_stand_in_is_copied_at_each_fork():
    net, original = Network(), Bank()
    bank = net.stand_in(original, BANK)
    net.fork().canister(bank).add()
    totals = set()

    explore(
        net,
        lambda: [bank.deposit.submit(it, "") for it in (1, 2)],
        invariant=lambda calls: totals.add(tuple(it.result()[0] for it in calls)),
    )

    assert totals == {(1, 3), (3, 2)}
    assert (bank.balance(), original.deposits) == (0, [])


def test_misuse_of_a_stand_in_is_named(tmp_path):
    net, unpicklable = Network(), Bank()
    unpicklable.callback = lambda: None

    class Meddler:
        def add(self):
            net.tick()

    for actor, advice in (Bank, "an object"), (unpicklable, "pickling"), (Subnet(), "none of the"):
        with pytest.raises(UsageError, match=advice):
            net.stand_in(actor, BANK)
    with pytest.raises(Reject, match="cannot use a network"):
        net.stand_in(Meddler(), BANK).add()
    with Network(state_dir=tmp_path) as stored:
        for misuse in stored.hold, lambda: stored.stand_in(Bank(), BANK):
            with pytest.raises(UsageError, match="state_dir"):
                misuse()
