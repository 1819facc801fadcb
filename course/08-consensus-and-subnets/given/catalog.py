"""Knows the prices."""

from cannery.cdk import is_controller, nat64, query, update

listed = {"tea": 3, "jam": 5, "bread": 2}


@query
def price(item: str) -> nat64:
    return listed[item]


@query
def prices(items: list[str]) -> list[nat64]:
    return [listed[item] for item in items]


@update(guard=is_controller)
def set_price(item: str, amount: nat64) -> None:
    listed[item] = amount
