"""The ledger as the Python canisters see it."""

from typing import Protocol

from cannery.cdk import Principal, Service, nat64


class Ledger(Service, Protocol):
    async def transfer(self, amount: nat64, key: nat64 | None) -> nat64: ...


def ledger_at(canister: Principal) -> Ledger:
    return Ledger.at(canister, timeout=10)
