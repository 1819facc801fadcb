"""Calls to other canisters: by a method's name, or through a class that describes them."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, wraps
from inspect import Signature as PythonSignature
from inspect import iscoroutinefunction, isfunction
from typing import Any, Protocol, Self, TypeVar, cast, overload

from cannery.cdk import _tasks
from cannery.cdk._candid import CandidError, Method, Mode, Signature, hint_of
from cannery.cdk._decorators import Function, claim
from cannery.cdk._errors import CallError, mistake
from cannery.cdk._hints import Hints, Results
from cannery_emulator.values import Principal, RejectCode

T = TypeVar("T")

_arguments = lru_cache(maxsize=256)(Signature)
_results = lru_cache(maxsize=256)(Results)


@overload
async def call(
    canister: Principal | str,
    method: str,
    /,
    *args: object,
    returns: type[T],
    takes: Sequence[object] | None = None,
    cycles: int = 0,
    timeout: int | None = None,
) -> T: ...
@overload
async def call(
    canister: Principal | str,
    method: str,
    /,
    *args: object,
    returns: object = None,
    takes: Sequence[object] | None = None,
    cycles: int = 0,
    timeout: int | None = None,
) -> Any: ...
async def call(
    canister: Principal | str,
    method: str,
    /,
    *args: object,
    returns: Any = None,
    takes: Sequence[object] | None = None,
    cycles: int = 0,
    timeout: int | None = None,
) -> Any:
    """Calls a method and returns its result, read as the hint `returns`, or raises `CallError`.

    `takes` has a hint for each argument. Without it they go by their values: a number as `int`.
    After `timeout` seconds the call fails with `SYS_UNKNOWN`. Without one it waits for ever.
    """
    results, arg = _results(returns), encode(*args, takes=takes)
    reply = await call_raw(canister, method, arg, cycles=cycles, timeout=timeout)
    return _decode(results, reply, method)


async def call_raw(
    canister: Principal | str,
    method: str,
    arg: bytes,
    /,
    *,
    cycles: int = 0,
    timeout: int | None = None,
) -> bytes:
    """As `call`, with the argument and the reply as bytes."""
    return await _tasks.exchange(_address(canister), method, arg, cycles, timeout)


def notify(
    canister: Principal | str,
    method: str,
    /,
    *args: object,
    takes: Sequence[object] | None = None,
    cycles: int = 0,
    timeout: int | None = None,
) -> None:
    """Sends a one-way call, whose answer is dropped. Raises `CallError` if it cannot be sent."""
    _tasks.send(_address(canister), method, encode(*args, takes=takes), cycles, timeout)


def _address(canister: Principal | str) -> bytes:
    if isinstance(canister, str):
        return bytes(Principal(canister))
    if not hasattr(canister, "__principal__"):
        raise TypeError(f"A canister is a Principal or its text, not {canister!r}.")
    return bytes(canister.__principal__())


def encode(*args: object, takes: Sequence[object] | None = None) -> bytes:
    """Arguments as Candid, such as those of a canister that this one installs."""
    return _arguments(tuple(map(hint_of, args) if takes is None else takes)).encode(args)


def decode_reply(reply: bytes, method: str, returns: Any) -> Any:
    return _decode(_results(returns), reply, method)


def _decode(results: Results, reply: bytes, method: str) -> Any:
    try:
        return results.decode(reply)
    except CandidError as error:
        problem = f"Its reply is not of the expected type: {error}"
        raise CallError(RejectCode.CANISTER_ERROR, problem, method) from None


class Service(Protocol):
    """The base of a class that describes another canister. `def` without `async` is one-way.

    >>> class Ledger(Service, Protocol):
    ...     async def icrc1_fee(self) -> nat: ...
    >>> fee = await Ledger.at(principal).icrc1_fee()
    """

    principal: Principal
    _cycles: int = 0
    _timeout: int | None = None

    def __init__(self, principal: Principal) -> None:
        self.principal = principal

    @classmethod
    def at(cls, canister: Principal | str, *, cycles: int = 0, timeout: int | None = None) -> Self:
        """That canister. Each call to it carries `cycles`, and waits for `timeout` seconds."""
        service = cls(Principal.from_bytes(_address(canister)))
        service._cycles, service._timeout = cycles, timeout
        return service

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, member in list(vars(cls).items()):
            if isfunction(member) and not name.startswith("_"):
                stubs.append(stub := _Stub(member))
                setattr(cls, name, stub.as_method())

    @classmethod
    def __candid_methods__(cls) -> dict[str, Method]:
        members = (getattr(cls, name, None) for name in dir(cls))
        own = [member.stub for member in members if isfunction(member) and hasattr(member, "stub")]
        return {stub.name: stub.hints.method(stub.mode) for stub in own}

    def __principal__(self) -> Principal:
        return self.principal

    def __repr__(self) -> str:
        return f"{type(self).__name__}.at({str(self.principal)!r})"


class _Stub:
    """One method of a `Service`. `@query` and `@update(name=...)` describe it further."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self.name = function.__name__
        self.mode: Mode = "update" if iscoroutinefunction(function) else "oneway"
        for declaration in claim(function):
            self.name = declaration.name or self.name
            if self.mode != "oneway":
                self.mode = cast(Mode, declaration.kind)

    @cached_property
    def hints(self) -> Hints:
        return Hints(self._function, in_class=True)

    @cached_property
    def _codecs(self) -> Hints:
        return self.hints.compile()

    def check(self) -> None:
        name = self._function.__name__
        if name in ("at", "principal"):
            advice = f'Call it something else, under @update(name="{name}").'
            raise mistake(self._function, f"`{name}` is a name that `Service` uses. {advice}")
        if self._codecs.results.hints and self.mode == "oneway":
            advice = "Make it `async def`: a plain `def` is a one-way call."
            raise mistake(self._function, f"`{name}` has a result to wait for. {advice}")

    def as_method(self) -> Function:
        def send(service: Service, /, *args: object, **named: object) -> None:
            arg, callee = self._encode(args, named), bytes(service.principal)
            _tasks.send(callee, self.name, arg, service._cycles, service._timeout)

        async def ask(service: Service, /, *args: object, **named: object) -> Any:
            arg, callee = self._encode(args, named), bytes(service.principal)
            reply = await _tasks.exchange(callee, self.name, arg, service._cycles, service._timeout)
            return _decode(self._codecs.results, reply, self.name)

        method: Any = wraps(self._function)(send if self.mode == "oneway" else ask)
        method.stub = self
        return cast(Function, method)

    def _encode(self, args: tuple[object, ...], named: dict[str, object]) -> bytes:
        if named or len(args) != len(self.hints.parameters):
            bound = PythonSignature(self.hints.parameters).bind(*args, **named)
            bound.apply_defaults()
            args = bound.args
        return self._codecs.arguments.encode(args)


stubs: list[_Stub] = []
