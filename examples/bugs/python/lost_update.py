"""Reads the next ticket before it waits, so two buyers can get the same one."""

from ledger import ledger_at

from cannery.cdk import Principal, nat64, update

sold = 0


@update
async def buy(ledger: Principal) -> nat64:
    global sold
    ticket = sold + 1
    await ledger_at(ledger).transfer(1, None)
    sold = ticket
    return ticket
