"""Tests find lines by the comments that end them."""

from typing import Protocol

import scale

from cannery.cdk import Principal, Service, nat64, query, set_timer, trap, update

scores: list[int] = []  # top


class Collatz(Service, Protocol):
    async def walk(self, start: nat64) -> nat64:
        """Never run."""
        ...  # stub


@update
def record(score: nat64) -> str:
    scores.append(score)  # record
    if score > 100:
        raise ValueError("too good")  # raise
    if score == 13:
        trap("unlucky")  # trap
    return scale.letter(score)


@query
def total() -> nat64:
    result = 0
    for score in scores:
        result += score  # loop
    return result


@update
async def ask(collatz: Principal, start: nat64) -> nat64:
    steps = await Collatz.at(collatz).walk(start)
    return scale.fibonacci(steps)  # resumed


@update
def later() -> None:
    set_timer(60, forget)


def forget() -> None:
    scores.clear()  # timer
