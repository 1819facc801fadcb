"""Keeps the last reply to arrive, but replies need not arrive in the order of their calls."""

from ledger import ledger_at

from cannery.cdk import Principal, nat64, query, update

total = 0


@update
async def tip(ledger: Principal) -> None:
    global total
    total = await ledger_at(ledger).transfer(1, None)


@query
def known_total() -> nat64:
    return total
