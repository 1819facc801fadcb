"""As much of ICRC-1 as the auction uses."""

from dataclasses import dataclass
from typing import Protocol

from cannery.cdk import Err, Ok, Principal, Service, nat, nat64


@dataclass(frozen=True)
class Account:
    owner: Principal
    subaccount: bytes | None = None


@dataclass(frozen=True)
class Transfer:
    from_subaccount: bytes | None
    to: Account
    amount: nat
    created_at_time: nat64 | None


@dataclass
class Duplicate:
    duplicate_of: nat


@dataclass
class TooOld:
    pass


class Ledger(Service, Protocol):
    async def icrc1_balance_of(self, account: Account) -> nat: ...

    # As an option, the error reads as `None` in the cases that are not listed.
    async def icrc1_transfer(self, args: Transfer) -> Ok[nat] | Err[Duplicate | TooOld | None]: ...
