"""Gives the amount back when the transfer is known not to have been made."""

from ledger import ledger_at

from cannery.cdk import CallError, Principal, RejectCode, nat64, query, update

balance = 100


@update
async def send(ledger: Principal, amount: nat64) -> None:
    global balance
    balance -= amount
    try:
        await ledger_at(ledger).transfer(amount, None)
    except CallError as error:
        if error.code != RejectCode.SYS_UNKNOWN:
            balance += amount


@query
def left() -> nat64:
    return balance
