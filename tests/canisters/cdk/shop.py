"""A canister as a class."""

from dataclasses import dataclass
from typing import ClassVar

from cannery.cdk import call, canister, gather, heartbeat, nat, post_upgrade, query, trap, update


@dataclass
class Till:
    cash: nat
    busy: bool = False


class Counted:
    visits: nat = 0

    @update
    def visit(self) -> nat:
        self.visits += 1
        return self.visits


@canister
class Shop(Counted):
    KIND: ClassVar[str] = "shop"

    name: str
    stock: dict[str, nat]
    sales: list[str]
    till: Till
    beats: nat = 0

    def __init__(self, name: str) -> None:
        self.name = name
        self.till = Till(0)

    @post_upgrade
    def reopen(self) -> None:
        self.name += " again"

    @heartbeat
    async def beat(self) -> None:
        if self.beats < 3:
            self.beats += 1
            await self.pause()

    async def pause(self) -> None:
        await call("aaaaa-aa", "raw_rand")

    @update
    def supply(self, item: str, count: nat) -> None:
        self.stock[item] = count

    @update
    async def sell(self, items: list[str]) -> None:
        till = self.till

        async def sell_one(item: str) -> None:
            await self.pause()
            if item not in self.stock:
                trap(f"no {item}")
            self.stock[item] -= 1
            self.sales.append(item)
            till.cash += 1

        till.busy = True
        try:
            await gather(*map(sell_one, items))
        finally:
            till.busy = False

    @update
    def misspell(self) -> None:
        self.nmae = "lost"

    @query
    def state(self) -> tuple[str, dict[str, nat], list[str], Till]:
        return f"{self.KIND} {self.name}", dict(self.stock), list(self.sales), self.till

    @query
    def heartbeats(self) -> nat:
        return self.beats
