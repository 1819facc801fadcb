"""Both tries carry one key, and the ledger makes only the first that reaches it."""

from ledger import ledger_at

from cannery.cdk import CallError, Principal, nat64, update

keys = iter(range(2**64))


@update
async def pay(ledger: Principal, amount: nat64) -> None:
    key = next(keys)
    try:
        await ledger_at(ledger).transfer(amount, key)
    except CallError:
        await ledger_at(ledger).transfer(amount, key)
