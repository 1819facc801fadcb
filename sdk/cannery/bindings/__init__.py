"""What the modules that `cannery bindings` writes import. All of it is for type checkers."""

from collections.abc import Iterator
from typing import Any, Generic, ParamSpec, Protocol, Self, TypeVar, cast

from cannery.errors import UsageError
from cannery.network.call import Call
from cannery.network.client import Target as PrincipalArg
from cannery.network.handle import Canister
from cannery_emulator.values import Principal, describe

__all__ = ["Binding", "Method", "PrincipalArg", "TypedCall", "Vec"]

P = ParamSpec("P")
R = TypeVar("R")
T_co = TypeVar("T_co", covariant=True)


class Binding:
    """`Ledger(handle)` is that very handle, seen with the ledger's methods and no others."""

    id: Principal

    def __new__(cls, handle: Canister, /) -> Self:
        if not isinstance(handle, Canister):
            raise UsageError(
                f"{cls.__name__} takes a handle from a network's `deploy` or `canister`, "
                f"not {describe(handle)}."
            )
        return cast(Self, handle)

    def __principal__(self) -> Principal:
        return self.id


class TypedCall(Call, Generic[R]):
    def result(self) -> R:
        return cast(R, super().result())


class Method(Protocol[P, R]):
    def __call__(self, *arguments: P.args, **named: P.kwargs) -> R: ...
    def call(self, *arguments: P.args, **named: P.kwargs) -> TypedCall[R]: ...
    def submit(self, *arguments: P.args, **named: P.kwargs) -> TypedCall[R]: ...


class Vec(Protocol[T_co]):
    """A list or a tuple. `Sequence[str]` would take a `str` too, whose `in` is narrower."""

    def __iter__(self) -> Iterator[T_co]: ...
    def __getitem__(self, index: int, /) -> T_co: ...
    def __contains__(self, item: object, /) -> bool: ...
    def count(self, item: Any, /) -> int: ...
