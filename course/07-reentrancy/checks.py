import pytest

from cannery.testing import explore


@pytest.fixture
def books_balance(canister, given):
    def check():
        left, paid = canister.balance(), given["ledger"].paid()
        assert left + paid == 100, (
            f"The vault began with 100 coins. It has {left}, and the ledger has paid out {paid}."
        )

    return check


def test_one_at_a_time(canister, books_balance):
    """Withdrawals work one at a time, until the coins run out"""
    replies = [canister.withdraw(amount) for amount in (60, 60, 40)]
    assert [next(iter(reply)) for reply in replies] == ["Ok", "Err", "Ok"], (
        f"Withdrawing 60, 60 and 40 of 100 coins should give Ok, Err and Ok. It gave {replies}."
    )
    books_balance()


def test_two_at_once(net, canister, books_balance):
    """Two withdrawals at once cannot overdraw the vault"""
    explore(
        net,
        lambda: [canister.withdraw.submit(100), canister.withdraw.submit(100)],
        invariant=books_balance,
    )


def test_failed_payment(net, canister, books_balance):
    """No coin is lost or made when a payment fails"""
    explore(
        net,
        lambda: [canister.withdraw.submit(30), canister.withdraw.submit(50)],
        invariant=books_balance,
        faults={"reject"},
    )
