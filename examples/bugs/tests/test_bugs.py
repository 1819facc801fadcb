"""Each test finds one bug, and then finds nothing in the canister's fixed twin."""

import pytest

from cannery import Network
from cannery.testing import Counterexample, explore, rehearse_upgrade

ALL_FAULTS = {"reject", "timeout", "trap"}


@pytest.fixture
def net():
    return Network()


@pytest.fixture
def ledger(net):
    return net.deploy("ledger")


def tells_apart(check, buggy, accusation):
    with pytest.raises(Counterexample, match=accusation):
        check(buggy)
    stem, dot, suffix = buggy.partition(".")
    assert check(f"{stem}_fixed{dot}{suffix}").exhaustive


@pytest.mark.parametrize(
    ("buggy", "faults"), [("double_withdrawal", ALL_FAULTS), ("dropped_guard", ())]
)
def test_two_withdrawals_pay_no_more_than_the_balance(net, ledger, buggy, faults):
    def check(name):
        vault = net.deploy(name, ledger.id)
        return explore(
            net,
            lambda: [vault.withdraw.submit(100), vault.withdraw.submit(100)],
            invariant=lambda: ledger.paid() <= 100,
            faults=faults,
        )

    tells_apart(check, buggy, "The invariant is false")


def test_a_trap_leaves_no_lock_held(net, ledger):
    def check(name):
        vault = net.deploy(name, ledger.id)
        return explore(net, lambda: vault.withdraw.submit(1), faults=ALL_FAULTS)

    tells_apart(check, "stuck_lock", "A lock is stuck")


def test_a_retry_pays_once(net, ledger):
    def check(path):
        payer = net.deploy(path)
        return explore(
            net,
            lambda: payer.pay.submit(ledger.id, 10),
            invariant=lambda: ledger.paid() <= 10,
            faults=ALL_FAULTS,
        )

    tells_apart(check, "python/double_payment.py", "hears SYS_UNKNOWN")


def test_buyers_get_the_tickets_that_they_would_in_turn(net, ledger):
    def check(path):
        office = net.deploy(path)
        return explore(net, lambda: [office.buy.submit(ledger.id) for _ in "ab"], serializable=True)

    tells_apart(check, "python/lost_update.py", "No serial order")


def test_funds_are_here_or_paid(net, ledger):
    def check(path):
        wallet = net.deploy(path)
        return explore(
            net,
            lambda: wallet.send.submit(ledger.id, 10),
            invariant=lambda: wallet.left() + ledger.paid() == 100,
            faults={"reject"},
        )

    tells_apart(check, "python/lost_funds.py", "is turned back")


def test_the_newest_total_is_kept(net, ledger):
    def check(path):
        jar = net.deploy(path)
        return explore(
            net,
            lambda: [jar.tip.submit(ledger.id) for _ in "ab"],
            invariant=lambda: jar.known_total() == ledger.paid(),
        )

    tells_apart(check, "python/stale_reply.py", "The invariant is false")


def test_no_canister_gets_past_the_check_on_callers(net):
    def check(path):
        return explore(net, net.deploy(path).wipe.submit)

    tells_apart(check, "python/inspected_only.py", "Only inspect_message guards")


def test_it_can_be_stopped_while_it_waits(net, ledger):
    def check(path):
        gate = net.deploy(path)
        return explore(net, lambda: [gate.wait.submit(ledger.id), gate.approve.submit()])

    tells_apart(check, "python/endless_wait.py", "cannot be stopped")


def test_an_upgrade_keeps_the_members_and_the_timer(net):
    def problems(path):
        club = net.deploy(path)
        club.join("ada")
        return rehearse_upgrade(net, club, path).problems

    assert problems("python/forgetful_upgrade.py") == [
        "count() was (1 : int), and becomes (0 : int).",
        "Its timers are lost. Set them again in post_upgrade.",
    ]
    assert problems("python/forgetful_upgrade_fixed.py") == []
