"""The stand-in for the cycles ledger. Fees, errors and their order are those of its source."""

import pytest

from cannery import Network, Principal, Subnet
from support import wat
from support.shorthand import ABSENT, ALICE, DAY, OWNER, SECOND, T, create, rejected, status

LEDGER, MINTER = "um5iw-rqaaa-aaaaq-qaaba-cai", "rkp4c-7iaaa-aaaaa-aaaca-cai"
OPENING, FEE, CREATION = 10**6 * T, 100_000_000, T // 2
POCKET = bytes(31) + b"\1"


@pytest.fixture
def net():
    return Network([Subnet(), Subnet(), Subnet(kind="system")], cycles_ledger=True)


@pytest.fixture
def ledger(net):
    return net.canister(LEDGER)


def gain(ledger, owner=OWNER, subaccount=None):
    return ledger.icrc1_balance_of({"owner": owner, "subaccount": subaccount}) - OPENING


def transfer(ledger, **fields):
    return ledger.icrc1_transfer({"to": {"owner": ALICE}, "amount": 5, **fields})


def test_it_describes_itself_as_the_real_one_does(ledger):
    expected = {"name": "Trillion Cycles", "symbol": "TCYCLES", "decimals": 12, "fee": FEE}

    assert {key: ledger[f"icrc1_{key}"]() for key in expected} == expected
    metadata = {key: next(iter(value.values())) for key, value in ledger.icrc1_metadata()}
    assert {key: metadata[f"icrc1:{key}"] for key in expected} == expected
    assert ledger.icrc1_minting_account() is None


def test_a_transfer_burns_the_fee_and_no_subaccount_is_the_zero_one(ledger):
    assert transfer(ledger, fee=FEE) == {"Ok": 0}
    assert transfer(ledger, from_subaccount=POCKET) == {"Ok": 1}

    assert gain(ledger, ALICE) == gain(ledger, ALICE, bytes(32)) == 10
    assert gain(ledger) == gain(ledger, OWNER, POCKET) == -5 - FEE


def test_a_refused_transfer_moves_nothing(net, ledger):
    def error(**fields):
        return transfer(ledger, **fields)["Err"]

    poor = {"InsufficientFunds": {"balance": OPENING}}
    assert error(fee=1) == {"BadFee": {"expected_fee": FEE}}
    assert error(amount=OPENING - FEE + 1) == error(amount=2**200) == poor
    assert error(amount=OPENING, created_at_time=0) == poor
    assert error(created_at_time=net.time_ns - (DAY + 61) * SECOND) == {"TooOld": None}
    assert "CreatedInFuture" in error(created_at_time=net.time_ns + 61 * SECOND)
    assert error(to={"owner": "aaaaa-aa"})["GenericError"]["error_code"] == 100_001
    with rejected("IC0503", "memo length exceeds the maximum of 32 bytes"):
        transfer(ledger, memo=bytes(33))
    assert (gain(ledger), gain(ledger, ALICE)) == (0, 0)


def test_only_the_same_transaction_with_a_time_is_a_duplicate(net, ledger):
    now, most = net.time_ns, OPENING * 3 // 4
    assert transfer(ledger) != transfer(ledger)
    block = transfer(ledger, amount=most, created_at_time=now)["Ok"]

    duplicate = transfer(ledger, amount=most, created_at_time=now)

    assert duplicate == {"Err": {"Duplicate": {"duplicate_of": block}}}
    assert "Ok" in transfer(ledger, created_at_time=now)
    assert "Ok" in transfer(ledger, created_at_time=now, memo=b"other")


def test_a_deposit_pays_the_fee(net, ledger):
    deposit = {"to": {"owner": ALICE}}

    done = net.canister(ledger, cycles=FEE + 7).deposit(deposit)

    assert done == {"balance": OPENING + 7, "block_index": 0}
    with rejected(5, "Cannot deposit 0 cycles"):
        net.canister(ledger, cycles=FEE).deposit(deposit)
    with rejected(5, "is less than the cycles ledger fee: 100000000"):
        ledger.deposit(deposit)


def test_a_balance_saturates(net, ledger):
    """The proxy attaches at most 2**100 cycles, so each deposit has a canister of its own."""
    arg = ledger.deposit._signature.encode(({"to": {"owner": ALICE}},))
    depositor = wat.canister(
        "(table funcref (elem $done)) (func $done (param i32) (call $msg_reply))",
        wat.data(0, bytes(ledger.id) + b"deposit" + arg),
        wat.update(
            "go",
            wat.ic0("call_new", 0, 10, 10, 7),
            wat.ic0("call_data_append", 17, len(arg)),
            wat.ic0("call_cycles_add128", 2**63, 0),
            "(drop (call $call_perform))",
        ),
    )

    def deposit():
        net.update(net.deploy(depositor, cycles=2**127 + 100 * T), "go")
        return ledger.icrc1_balance_of({"owner": ALICE})

    assert [deposit(), deposit()] == [OPENING + 2**127 - FEE, 2**128 - 1]
    assert "Ok" in transfer(ledger)
    assert ledger.icrc1_total_supply() == 2**128 - 1


def test_a_withdrawal_tops_a_canister_up(net, ledger):
    canister = create(net)
    before = net.balance(canister)

    assert ledger.withdraw({"to": canister, "amount": T}) == {"Ok": 0}

    assert (net.balance(canister) - before, gain(ledger)) == (T, -T - FEE)


def test_a_withdrawal_that_fails_late_costs_two_fees(ledger):
    assert ledger.withdraw({"to": ALICE, "amount": T}) == {
        "Err": {"InvalidReceiver": {"receiver": ALICE}}
    }
    assert "GenericError" in ledger.withdraw({"to": ABSENT, "amount": 0})["Err"]
    assert gain(ledger) == 0

    failure = ledger.withdraw({"to": ABSENT, "amount": T})["Err"]["FailedToWithdraw"]

    assert (failure["fee_block"], failure["rejection_code"]) == (1, {"DestinationInvalid": None})
    assert gain(ledger) == -2 * FEE


def test_a_canister_is_created_once_and_its_caller_controls_it(net, ledger):
    request = {"amount": 2 * T, "created_at_time": net.time_ns}

    created = ledger.create_canister(request)["Ok"]
    again = ledger.create_canister({**request, "creation_args": {"settings": {"controllers": []}}})

    canister = created["canister_id"]
    assert again == {"Err": {"Duplicate": {"duplicate_of": 0, "canister_id": canister}}}
    assert (net.balance(canister), gain(ledger)) == (2 * T - CREATION, -2 * T - FEE)
    assert status(net, canister)["settings"]["controllers"] == [OWNER]


def test_creation_goes_to_the_chosen_subnet_with_the_given_settings(net, ledger):
    offered = net.canister(MINTER).get_default_subnets()
    assert offered == [it.id for it in net.subnets[:2]]

    for subnet in offered:
        settings = {"controllers": [ALICE], "freezing_threshold": DAY * 10}
        choices = {"settings": settings, "subnet_selection": {"Subnet": {"subnet": subnet}}}
        canister = ledger.create_canister({"amount": T, "creation_args": choices})["Ok"][
            "canister_id"
        ]

        assert net.subnet_of(canister).id == subnet
        with net.caller(ALICE):
            assert status(net, canister)["settings"].items() >= settings.items()


@pytest.mark.parametrize(
    "fields",
    [
        {"amount": CREATION - 1},
        {"creation_args": {"subnet_selection": {"Subnet": {"subnet": Principal.named("none")}}}},
        {"creation_args": {"settings": {"compute_allocation": 101}}},
    ],
)
def test_a_creation_that_fails_is_refunded_but_for_two_fees(ledger, fields):
    failure = ledger.create_canister({"amount": T, **fields})["Err"]["FailedToCreate"]

    assert (failure["fee_block"], failure["refund_block"]) == (0, 1)
    assert gain(ledger) == -2 * FEE
