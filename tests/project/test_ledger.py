"""The answers of the cycles ledger that a working network does not give on demand."""

import pytest

from cannery import CanneryError, Network, Principal
from cannery.project.ids import ConnectedIds, Payment
from cannery.project.ledger import LEDGER, Ledger

CANDID = """service : {
  create_canister : (record { amount : nat; created_at_time : opt nat64 }) -> (variant {
    Ok : record { block_id : nat; canister_id : principal };
    Err : variant {
      TooOld;
      CreatedInFuture : record { ledger_time : nat64 };
      Duplicate : record { duplicate_of : nat; canister_id : opt principal };
    };
  });
  times : () -> (vec nat64) query;
}"""
ALICE, MADE = Principal.named("alice"), Principal("ryjl3-tyaaa-aaaaa-aaaba-cai")
EARLIER = Payment(str(ALICE), 5, 1000)
UNDER_WAY = {"Err": {"Duplicate": {"duplicate_of": 0, "canister_id": None}}}


class Scripted:
    """It repeats its last answer."""

    def __init__(self, answers):
        self.answers, self.seen = list(answers), []

    def create_canister(self, request):
        self.seen.append(request["created_at_time"])
        return self.answers.pop(0) if self.answers[1:] else self.answers[0]

    def times(self):
        return self.seen


@pytest.fixture
def ids(tmp_path):
    return ConnectedIds(tmp_path, "prod")


def create(ids, *answers, payer=ALICE):
    """The times of the payments that were sent."""
    net = Network()
    scripted = net.stand_in(Scripted(answers), CANDID, canister_id=LEDGER)
    Ledger(net, payer).create(ids, "kv", 9, None)
    return net.canister(scripted, candid=CANDID).times()


def test_a_creation_that_is_under_way_is_waited_for(ids):
    ids.write_payment("kv", EARLIER)
    done = {"Err": {"Duplicate": {"duplicate_of": 0, "canister_id": MADE}}}
    assert create(ids, UNDER_WAY, UNDER_WAY, done) == [1000] * 3
    assert (ids.read()["kv"].id, ids.payment("kv")) == (MADE, None)


def test_a_clock_that_runs_ahead_takes_the_ledgers_time(ids):
    ahead = {"Err": {"CreatedInFuture": {"ledger_time": 77}}}
    assert create(ids, ahead, {"Ok": {"block_id": 0, "canister_id": MADE}})[1:] == [77]


@pytest.mark.parametrize(
    ("answer", "payer", "message"),
    [
        (UNDER_WAY, ALICE, "has the payment for kv, but no canister"),
        ({"Err": {"TooOld": None}}, ALICE, "over a day ago"),
        (UNDER_WAY, Principal.named("bob"), f"{ALICE} began to pay"),
    ],
    ids=["no canister", "too old", "another payer"],
)
def test_in_doubt_nothing_more_is_paid_and_the_user_decides(ids, answer, payer, message):
    ids.write_payment("kv", EARLIER)
    with pytest.raises(CanneryError, match=f"{message}.*canister link kv ID.*canister unlink kv"):
        create(ids, answer, payer=payer)
    assert ids.payment("kv") == EARLIER


def test_a_payment_that_was_refused_outright_is_forgotten(ids):
    with pytest.raises(CanneryError, match="clock is over a day behind"):
        create(ids, {"Err": {"TooOld": None}})
    assert ids.payment("kv") is None
