from datetime import timedelta

import pytest

from cannery import Network, Principal, Reject

TOKEN = {"name": "Sardine", "symbol": "SRD", "decimals": 8, "fee": 10}
MINTER, ALICE, BOB = map(Principal.named, ("default", "alice", "bob"))
MINUTE = 60 * 10**9


class Wallets:
    def __init__(self):
        self.net = Network()
        self.ledger = self.net.deploy("ledger", TOKEN)

    def send(self, sender, to, amount, subaccount=None, **more):
        with self.net.caller(sender):
            account = {"owner": to, "subaccount": subaccount}
            return self.ledger.icrc1_transfer({"to": account, "amount": amount, **more})

    def balance(self, owner, subaccount=None):
        return self.ledger.icrc1_balance_of({"owner": owner, "subaccount": subaccount})


@pytest.fixture(scope="module")
def deployed():
    """Transaction 0 mints 1,000 for Alice."""
    wallets = Wallets()
    assert wallets.send(MINTER, ALICE, 1000) == {"Ok": 0}
    return wallets


@pytest.fixture
def token(deployed):
    with deployed.net.rollback():
        yield deployed


def test_it_describes_itself(token):
    ledger = token.ledger
    metadata = dict(ledger.icrc1_metadata())

    assert ledger.icrc1_name() == metadata["icrc1:name"]["Text"] == "Sardine"
    assert ledger.icrc1_symbol() == metadata["icrc1:symbol"]["Text"] == "SRD"
    assert ledger.icrc1_decimals() == metadata["icrc1:decimals"]["Nat"] == 8
    assert ledger.icrc1_fee() == metadata["icrc1:fee"]["Nat"] == 10
    assert ledger.icrc1_minting_account() == {"owner": MINTER, "subaccount": None}
    assert [it["name"] for it in ledger.icrc1_supported_standards()] == ["ICRC-1"]


def test_a_transfer_burns_its_fee(token):
    assert token.send(ALICE, BOB, 100) == {"Ok": 1}
    assert token.send(BOB, BOB, 90, fee=10) == {"Ok": 2}

    assert (token.balance(ALICE), token.balance(BOB)) == (890, 90)
    assert token.ledger.icrc1_total_supply() == 980


def test_burning_is_free(token):
    assert token.send(ALICE, MINTER, 1000) == {"Ok": 1}

    assert token.balance(ALICE) == token.balance(MINTER) == token.ledger.icrc1_total_supply() == 0


def test_subaccounts_are_apart_and_zeros_are_the_default(token):
    savings = b"\x01" * 32

    token.send(ALICE, ALICE, 300, savings)
    token.send(ALICE, BOB, 50, bytes(32), from_subaccount=savings)

    assert (token.balance(ALICE, bytes(32)), token.balance(ALICE, savings)) == (690, 240)
    assert token.balance(BOB) == 50


@pytest.mark.parametrize(
    ("sender", "to", "amount", "fee", "error"),
    [
        (ALICE, BOB, 991, None, {"InsufficientFunds": {"balance": 1000}}),
        (ALICE, BOB, 1, 9, {"BadFee": {"expected_fee": 10}}),
        (MINTER, BOB, 1, 10, {"BadFee": {"expected_fee": 0}}),
        (ALICE, MINTER, 9, None, {"BadBurn": {"min_burn_amount": 10}}),
    ],
)
def test_a_refused_transfer_changes_nothing(token, sender, to, amount, fee, error):
    assert token.send(sender, to, amount, fee=fee) == {"Err": error}

    assert token.balance(ALICE) == token.ledger.icrc1_total_supply() == 1000


@pytest.mark.parametrize("odd", [{"subaccount": b"short"}, {"memo": bytes(33)}])
def test_blobs_of_the_wrong_length_are_rejected(token, odd):
    with pytest.raises(Reject, match="32 bytes"):
        token.send(ALICE, BOB, 1, **odd)


def test_only_the_same_dated_transfer_from_the_same_caller_is_a_duplicate(token):
    now = token.net.time_ns

    assert token.send(ALICE, BOB, 100, created_at_time=now) == {"Ok": 1}

    duplicate = {"Err": {"Duplicate": {"duplicate_of": 1}}}
    assert token.send(ALICE, BOB, 100, created_at_time=now) == duplicate
    assert token.send(ALICE, BOB, 100, created_at_time=now, memo=b"again") == {"Ok": 2}
    assert token.send(BOB, BOB, 100, created_at_time=now) == {"Ok": 3}
    assert [token.send(ALICE, BOB, 100) for _ in range(2)] == [{"Ok": 4}, {"Ok": 5}]


def test_a_transfer_is_a_duplicate_until_it_is_too_old(token):
    ahead = token.net.time_ns + 2 * MINUTE
    token.send(ALICE, BOB, 1, created_at_time=ahead)

    token.net.advance(timedelta(days=1, minutes=3))
    token.send(ALICE, BOB, 2)  # each transfer forgets what has expired
    assert "Duplicate" in token.send(ALICE, BOB, 1, created_at_time=ahead)["Err"]

    token.net.advance(timedelta(minutes=2))
    assert token.send(ALICE, BOB, 2) == {"Ok": 3}
    assert token.send(ALICE, BOB, 1, created_at_time=ahead) == {"Err": {"TooOld": None}}


def test_a_transfer_from_the_future_is_told_the_time(token):
    before = token.net.time_ns

    error = token.send(ALICE, BOB, 1, created_at_time=before + 3 * MINUTE)["Err"]

    assert before <= error["CreatedInFuture"]["ledger_time"] <= token.net.time_ns


def test_balances_and_deduplication_survive_an_upgrade(token):
    now = token.net.time_ns
    token.send(ALICE, BOB, 990, created_at_time=now)

    token.net.upgrade(token.ledger, "ledger", TOKEN)

    assert token.balance(BOB) == token.ledger.icrc1_total_supply() == 990
    assert "Duplicate" in token.send(ALICE, BOB, 990, created_at_time=now)["Err"]
