"""Keeps the stock."""

from cannery.cdk import nat64, reject, update

stock = {"jam": 2}


@update
def take(item: str) -> nat64:
    """Hands over one, and replies with how many are left."""
    if not stock.get(item):
        reject(f"There is no {item} left.")
    stock[item] -= 1
    return stock[item]
