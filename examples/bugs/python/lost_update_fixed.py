"""Reads and writes with no `await` in between."""

from ledger import ledger_at

from cannery.cdk import Principal, nat64, update

sold = 0


@update
async def buy(ledger: Principal) -> nat64:
    global sold
    await ledger_at(ledger).transfer(1, None)
    sold += 1
    return sold
