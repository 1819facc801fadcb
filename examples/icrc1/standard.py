"""The types of ICRC-1. A class in a union is a case of a variant, under the class's name."""

from dataclasses import dataclass
from typing import TypeAlias

from cannery.cdk import Case, Principal, nat, nat64


@dataclass(frozen=True)
class Account:
    owner: Principal
    subaccount: bytes | None = None


@dataclass(frozen=True)
class TransferArgs:
    from_subaccount: bytes | None
    to: Account
    amount: nat
    fee: nat | None
    memo: bytes | None
    created_at_time: nat64 | None


@dataclass
class BadFee:
    expected_fee: nat


@dataclass
class BadBurn:
    min_burn_amount: nat


@dataclass
class InsufficientFunds:
    balance: nat


@dataclass
class TooOld:
    pass


@dataclass
class CreatedInFuture:
    ledger_time: nat64


@dataclass
class Duplicate:
    duplicate_of: nat


@dataclass
class TemporarilyUnavailable:
    pass


@dataclass
class GenericError:
    error_code: nat
    message: str


TransferError: TypeAlias = (
    BadFee
    | BadBurn
    | InsufficientFunds
    | TooOld
    | CreatedInFuture
    | Duplicate
    | TemporarilyUnavailable
    | GenericError
)


class Nat(Case[nat]):
    pass


class Int(Case[int]):
    pass


class Text(Case[str]):
    pass


class Blob(Case[bytes]):
    pass


Value: TypeAlias = Nat | Int | Text | Blob


@dataclass
class Standard:
    name: str
    url: str
