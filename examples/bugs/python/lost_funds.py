"""Counts on the exception to undo the debit, which the `await` has committed."""

from ledger import ledger_at

from cannery.cdk import Principal, nat64, query, update

balance = 100


@update
async def send(ledger: Principal, amount: nat64) -> None:
    global balance
    balance -= amount
    await ledger_at(ledger).transfer(amount, None)


@query
def left() -> nat64:
    return balance
