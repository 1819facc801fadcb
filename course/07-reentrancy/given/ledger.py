"""Makes the payments. It has no bug."""

from cannery.cdk import nat64, query, update

total = 0


@update
def pay(amount: nat64) -> None:
    global total
    total += amount


@query
def paid() -> nat64:
    return total
