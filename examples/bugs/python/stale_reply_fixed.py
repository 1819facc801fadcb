"""Keeps a reply only if it is newer than what it has."""

from ledger import ledger_at

from cannery.cdk import Principal, nat64, query, update

total = 0


@update
async def tip(ledger: Principal) -> None:
    global total
    reported = await ledger_at(ledger).transfer(1, None)
    total = max(total, reported)


@query
def known_total() -> nat64:
    return total
