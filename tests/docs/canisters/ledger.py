from dataclasses import dataclass

from cannery.cdk import Err, Ok, Principal, nat, query, update

total = 0


@dataclass
class Account:
    owner: Principal
    subaccount: bytes | None


@dataclass
class Transfer:
    to: Account
    amount: nat


@update
def transfer(amount: nat) -> None:
    global total  # noqa: PLW0603
    total += amount


@query
def paid() -> nat:
    return total


@update
def charge(amount: nat) -> nat:
    if amount > 70:
        raise ValueError(f"{amount} is more than 70")
    return 70 - amount


@update
def icrc1_transfer(transfer: Transfer) -> Ok[nat] | Err[str]:
    return Ok(0)


@query
def icrc1_balance_of(account: Account) -> nat:
    return 0


@query
def icrc1_name() -> str:
    return "Sardine"


@query
def icrc1_fee() -> nat:
    return 10
