import pytest

from cannery import Reject


def expect_err(call, situation):
    try:
        reply = call.result()
    except Reject:
        pytest.fail(f"{situation}, and buy failed where it should reply Err.\n\n{call.trace}")
    assert "Err" in reply, f"{situation}, and buy replied {reply}. It should reply Err."


def test_buying(canister):
    """buy takes the item from the warehouse"""
    for left in (1, 0):
        call = canister.buy.call("jam")
        reply = call.result()
        assert call.trace.find("take"), f"buy never called the warehouse's take:\n\n{call.trace}"
        assert reply == {"Ok": left}, (
            f"buy replied {reply}, and should reply Ok with {left}.\n\n{call.trace}"
        )


def test_sold_out(canister):
    """An item that is not in stock gives Err"""
    expect_err(canister.buy.call("caviar"), "The warehouse has no caviar")


def test_stopped(net, canister, given):
    """A warehouse that is stopped gives Err"""
    net.management.stop_canister({"canister_id": given["warehouse"].id})
    expect_err(canister.buy.call("jam"), "The warehouse was stopped")


def test_silence(net, canister, given):
    """The shop does not wait for ever"""
    with net.hold(callee=given["warehouse"], replies=True):
        call = canister.buy.submit("jam")
        held = net.held()
        assert held, "buy never called the warehouse, so there was no wait to bound."
        assert held[0].is_bounded, (
            "The warehouse's answer was held up, and the shop would wait for it for ever. "
            "Make the call with a bounded wait."
        )
        held[0].time_out()
        expect_err(call, "The wait ran out")
