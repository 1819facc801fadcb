"""Retries after a timeout, although the first transfer may have been made."""

from ledger import ledger_at

from cannery.cdk import CallError, Principal, nat64, update


@update
async def pay(ledger: Principal, amount: nat64) -> None:
    try:
        await ledger_at(ledger).transfer(amount, None)
    except CallError:
        await ledger_at(ledger).transfer(amount, None)
