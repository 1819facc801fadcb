"""Handles, whose Python methods are a canister's Candid methods."""

from typing import TYPE_CHECKING, Any, Literal, Never

from cannery.candid import Interface, UnknownMethod
from cannery.errors import CandidError, UsageError
from cannery.network.call import Call
from cannery_emulator._native import Signature
from cannery_emulator.values import Principal

if TYPE_CHECKING:
    from cannery.network.client import Caller, Client

Mode = Literal["update", "submit", "query"]


class Canister:
    """`id` is its only attribute of its own. A method of any name is `canister["name"]`."""

    __module__ = "cannery"
    __slots__ = ("_caller", "_client", "_cycles", "_via", "id")

    def __init__(
        self,
        client: "Client",
        principal: Principal,
        caller: "Caller | None" = None,
        cycles: int | None = None,
        via: Principal | None = None,
    ) -> None:
        self.id = principal
        self._client = client
        self._caller = caller
        self._cycles = cycles
        self._via = via  # an id on the subnet that a call goes to, where the call names none

    def __getitem__(self, name: str) -> "Method":
        return Method(self, name, self._interface().method(name))

    def __getattr__(self, name: str) -> "Method":
        # Tools probe objects for names like these, and must not be sent to the network for them.
        if name.startswith("__") or name in Canister.__slots__:
            raise AttributeError(name)
        return self[name]

    def __dir__(self) -> list[str]:
        interface = self._client._interface(self.id)
        return ["id", *(interface.methods if interface else ())]

    def __principal__(self) -> Principal:
        return self.id

    def __deepcopy__(self, _: object) -> "Canister":
        """A handle only refers to a canister, so `dataclasses.asdict` and the like keep it."""
        return self

    def __repr__(self) -> str:
        return f"<Canister {self.id}>"

    __iter__ = None  # `__getitem__` alone would make it look like a sequence

    def _interface(self) -> Interface:
        if interface := self._client._interface(self.id):
            return interface
        raise UnknownMethod(
            f"There is no Candid for canister {self.id}: it is missing or empty, or its module "
            "carries none. Pass `candid=`, or call it with bytes through `update` and `query`."
        )


class Method:
    __slots__ = ("_canister", "_name", "_signature")

    def __init__(self, canister: Canister, name: str, signature: Signature) -> None:
        self._canister = canister
        self._name = name
        self._signature = signature

    def __call__(self, *arguments: Any, **named: Never) -> Any:
        return self.call(*arguments, **named).result()

    def call(self, *arguments: Any, **named: Never) -> Call:
        """The same call, finished, as a `Call`. A reject is raised by its `result()`."""
        return self._send("query" if self._signature.is_query else "update", arguments, named)

    def submit(self, *arguments: Any, **named: Never) -> Call:
        """Leaves the call in flight. On a query method, this makes a replicated query."""
        return self._send("submit", arguments, named)

    def _send(self, mode: Mode, arguments: tuple[Any, ...], named: dict[str, Never]) -> Call:
        if named:
            raise UsageError(
                f"{self._name} takes its arguments by position, not as {', '.join(named)}. Pass a "
                "record as a dict, and `caller` or `cycles` to the network's `canister()`."
            )
        try:
            arg = self._signature.encode(arguments)
        except CandidError as error:
            raise CandidError(f"{self._name}: {error}") from None
        return self._canister._client._call(mode, self._canister, self._name, arg, self._decode)

    def _decode(self, reply: bytes) -> Any:
        try:
            return self._signature.decode(reply)
        except CandidError as error:
            raise CandidError(f"The reply to {self._name}: {error}") from None

    def __repr__(self) -> str:
        return f"<Method {self._name} : {self._signature}>"
