"""An auction whose bids are backed by tokens in escrow. `src/lib.rs` is the same in Rust."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, TypeAlias

from icrc1 import Account, Duplicate, Ledger, Transfer

from cannery.cdk import (
    CallError,
    Err,
    Ok,
    Principal,
    caller,
    canister,
    canister_id,
    env_var,
    nat,
    nat32,
    nat64,
    post_upgrade,
    query,
    set_timer,
    time_ns,
    trap,
    update,
)

SECOND = 10**9

Refusal: TypeAlias = Literal[
    "Busy", "Closed", "Open", "TooLow", "Unfunded", "Leading", "LedgerFailed"
]
Outcome: TypeAlias = Ok[None] | Err[Refusal]


@dataclass(frozen=True)
class Terms:
    seller: Principal
    reserve: nat
    seconds: nat32
    fee: nat


@dataclass(frozen=True)
class Bid:
    bidder: Principal
    amount: nat


@dataclass(frozen=True)
class Status:
    deadline: nat64
    best: Bid | None
    is_paid: bool


# On the heap, so that no upgrade can leave a bidder locked out.
busy: set[Principal] = set()


@contextmanager
def turn(bidder: Principal) -> Iterator[None]:
    """Keeps a bidder from emptying an escrow while a bid waits to hear what it holds."""
    busy.add(bidder)
    try:
        yield
    finally:
        busy.remove(bidder)


def ledger() -> Ledger:
    known = env_var("PUBLIC_CANISTER_ID:ledger") or trap("The project has no ledger.")
    return Ledger.at(known, timeout=300)


@canister
class Auction:
    terms: Terms
    deadline: nat64
    best: Bid | None = None
    is_paid: bool = False

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.deadline = time_ns() + terms.seconds * SECOND
        self.start()

    @post_upgrade
    def start(self) -> None:
        set_timer((self.deadline - time_ns()) / SECOND, self.close)

    @query
    def status(self) -> Status:
        return Status(self.deadline, self.best, self.is_paid)

    @query
    def escrow(self, bidder: Principal) -> Account:
        raw = bytes(bidder)
        return Account(canister_id(), bytes([len(raw), *raw]).ljust(32, b"\0"))

    @update
    async def bid(self, amount: nat) -> Outcome:
        bidder = caller()
        if bidder in busy:
            return Err("Busy")
        try:
            with turn(bidder):
                funds = await ledger().icrc1_balance_of(self.escrow(bidder))
        except CallError:
            return Err("LedgerFailed")
        # Time has passed and others may have bid, so the checks come after the wait.
        if time_ns() >= self.deadline:
            return Err("Closed")
        if amount < self.terms.reserve or (self.best and amount <= self.best.amount):
            return Err("TooLow")
        if funds < amount + self.terms.fee:
            return Err("Unfunded")
        self.best = Bid(bidder, amount)
        return Ok(None)

    @update
    async def withdraw(self, amount: nat) -> Outcome:
        bidder = caller()
        if bidder in busy:
            return Err("Busy")
        if not self.is_paid and self.best and self.best.bidder == bidder:
            return Err("Leading")
        with turn(bidder):
            return Ok(None) if await self.pay(bidder, bidder, amount) else Err("LedgerFailed")

    @update
    async def close(self) -> Outcome:
        if time_ns() < self.deadline:
            return Err("Open")
        if (best := self.best) and not self.is_paid:
            # Every attempt has the same date, so the ledger carries out only one.
            if not await self.pay(best.bidder, self.terms.seller, best.amount, self.deadline):
                return Err("LedgerFailed")
            self.is_paid = True
        return Ok(None)

    async def pay(
        self, bidder: Principal, owner: Principal, amount: int, date: int | None = None
    ) -> bool:
        transfer = Transfer(self.escrow(bidder).subaccount, Account(owner), amount, date)
        try:
            result = await ledger().icrc1_transfer(transfer)
        except CallError:
            return False
        return isinstance(result, Ok) or isinstance(result.value, Duplicate)
