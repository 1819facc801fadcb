"""Writes numbers as products of primes, and leaves the arithmetic to a Rust canister."""

from collections import Counter
from typing import Protocol

from cannery.cdk import (
    CallError,
    Err,
    Ok,
    Principal,
    Service,
    StableCell,
    composite_query,
    gather,
    is_controller,
    nat64,
    query,
    reject,
    update,
)


class Primes(Service, Protocol):
    """The interface of src/lib.rs."""

    @query
    async def factorize(self, number: nat64) -> Ok[list[nat64]] | Err[str]: ...


primes = StableCell[Principal | None]("primes", None)


@update(guard=is_controller)
def connect(canister: Principal) -> None:
    primes.set(canister)


@composite_query
async def explain(number: nat64) -> str:
    if (canister := primes.get()) is None:
        reject("Call `connect` first, with the id of the primes canister.")
    try:
        result = await Primes.at(canister, timeout=10).factorize(number)
    except CallError as error:
        reject(f"The primes canister did not answer: {error.message}")
    if isinstance(result, Err):
        return result.value
    powers = Counter(result.value).items()
    return f"{number} = " + " * ".join(f"{p}^{n}" if n > 1 else str(p) for p, n in powers)


@update
async def explain_all(numbers: list[nat64]) -> list[str]:
    if len(numbers) > 20:
        reject("Ask for at most 20 numbers at a time.")
    return list(await gather(*map(explain, numbers)))
