import pytest

from cannery import Reject

PRICE = 1_000_000_000


def test_profit(net, canister):
    """A paid answer leaves the oracle richer"""
    call = net.canister(canister, cycles=PRICE).ask.call()
    call.result()
    line = call.bill[canister]
    assert line.change > 0, (
        f"The oracle was offered {PRICE:,} cycles. It accepted {line.transfers:,} and paid "
        f"{line.total:,} in fees. Cycles that are not accepted go back to the caller."
    )


def test_change(net, canister):
    """Whoever offers too much gets change"""
    call = net.canister(canister, cycles=5 * PRICE).ask.call()
    call.result()
    taken = call.bill[canister].transfers
    assert taken == PRICE, (
        f"Of an offer of {5 * PRICE:,} cycles, the oracle took {taken:,}. "
        f"It should take the price, {PRICE:,}."
    )


def test_too_little(net, canister):
    """Whoever offers too little is refused, and keeps their cycles"""
    for offer in (PRICE - 1, 0):
        call = net.canister(canister, cycles=offer or None).ask.call()
        try:
            call.result()
        except Reject:
            taken = call.bill[canister].transfers
            assert taken == 0, f"The oracle gave no answer, and still kept {taken:,} cycles."
        else:
            pytest.fail(f"The oracle answered for {offer:,} cycles. Below {PRICE:,}, trap.")
