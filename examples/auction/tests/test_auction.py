"""Every test runs against both canisters."""

import pytest
from hypothesis import strategies as st

from cannery.testing import Machine, explore, rehearse_upgrade

RESERVE, SECONDS, FEE = 100, 3600, 10  # as in terms.txt
DEPOSIT = 500
OK = {"Ok": None}
FAULTS = {"reject", "timeout", "trap"}


def refusal(reason):
    return {"Err": {reason: None}}


@pytest.fixture(params=["python", "rust"])
def name(request):
    return request.param


@pytest.fixture
def auction(net, canisters, name, alice, bob):
    """Alice and Bob each have a deposit in escrow. Carol is the seller."""
    auction = net.canister(canisters[name], candid="auction.did")
    for bidder in alice, bob:
        canisters.ledger.icrc1_transfer({"to": auction.escrow(bidder), "amount": DEPOSIT})
    return auction


@pytest.fixture
def wallet(canisters):
    return lambda owner: canisters.ledger.icrc1_balance_of({"owner": owner})


@pytest.fixture
def in_escrow(canisters, auction):
    return lambda bidder: canisters.ledger.icrc1_balance_of(auction.escrow(bidder))


def test_the_timer_pays_the_seller_after_an_upgrade(net, auction, name, wallet, alice, bob, carol):
    with net.caller(alice):
        assert auction.bid(200) == OK
    with net.caller(bob):
        assert auction.bid(300) == OK

    net.upgrade(auction, name)
    net.advance(SECONDS)

    assert wallet(carol) == 300
    with net.caller(alice):
        assert auction.withdraw(DEPOSIT - FEE) == OK
    assert wallet(alice) == DEPOSIT - FEE


def test_an_upgrade_keeps_the_interface_the_bid_and_the_timer(net, auction, name, alice):
    with net.caller(alice):
        auction.bid(200)

    rehearsal = rehearse_upgrade(net, auction, name)

    assert not rehearsal.problems, rehearsal


def test_it_follows_the_rules_through_calls_time_and_upgrades(
    net, auction, wallet, in_escrow, alice, bob, carol
):
    deadline = auction.status()["deadline"]

    class Rules:
        def __init__(self):
            self.funds = {alice: DEPOSIT, bob: DEPOSIT}
            self.leader, self.price = None, 0

        def bid(self, amount, *, caller, time_ns):
            if time_ns >= deadline:
                return refusal("Closed")
            if amount < RESERVE or amount <= self.price:
                return refusal("TooLow")
            if amount + FEE > self.funds[caller]:
                return refusal("Unfunded")
            self.leader, self.price = caller, amount
            return OK

        def withdraw(self, amount, *, caller, time_ns):
            if caller == self.leader and time_ns < deadline:
                return refusal("Leading")
            if amount + FEE > self._left(caller, time_ns):
                return refusal("LedgerFailed")
            self.funds[caller] -= amount + FEE
            return OK

        def close(self, *, time_ns):
            return OK if time_ns >= deadline else refusal("Open")

        def _left(self, bidder, time_ns):
            has_won = bidder == self.leader and time_ns >= deadline
            return self.funds[bidder] - (self.price + FEE if has_won else 0)

    amounts = st.tuples(st.integers(0, 12).map(lambda it: 50 * it))
    machine = Machine(
        auction, model=Rules, callers=[alice, bob], arguments={"bid": amounts, "withdraw": amounts}
    )

    @machine.invariant
    def the_ledger_agrees(rules):
        assert wallet(carol) == (rules.price if net.time_ns >= deadline else 0)
        for bidder in alice, bob:
            assert in_escrow(bidder) == rules._left(bidder, net.time_ns)

    machine.run(runs=10, steps=12)


def test_no_race_leaves_the_best_bid_unbacked(net, auction, in_escrow, alice):
    def scenario():
        with net.caller(alice):
            return [auction.bid.submit(300), auction.withdraw.submit(400)]

    def is_backed():
        best = auction.status()["best"]
        return not best or in_escrow(best["bidder"]) >= best["amount"] + FEE

    assert explore(net, scenario, invariant=is_backed, faults=FAULTS, max_faults=1).exhaustive


def test_the_higher_of_two_bids_wins_in_any_order(net, auction, alice, bob):
    as_alice, as_bob = (net.canister(auction, caller=it) for it in (alice, bob))

    def scenario():
        return [as_alice.bid.submit(300), as_bob.bid.submit(200)]

    def alice_leads(calls):
        return auction.status()["best"] == {"bidder": alice, "amount": 300}

    assert explore(net, scenario, invariant=alice_leads).exhaustive


def test_the_seller_is_paid_once_whatever_fails(net, canisters, auction, wallet, alice, carol):
    with net.caller(alice):
        auction.bid(200)
    with net.hold(callee=canisters.ledger):
        net.advance(SECONDS)
        (payment,) = net.held()
        payment.reject()
    assert wallet(carol) == 0

    def scenario():
        return [auction.close.submit(), auction.close.submit()]

    def is_paid_once():
        return wallet(carol) in ((200,) if auction.status()["is_paid"] else (0, 200))

    assert explore(net, scenario, invariant=is_paid_once, faults=FAULTS, max_faults=1).exhaustive
