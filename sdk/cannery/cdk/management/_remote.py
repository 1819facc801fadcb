"""Makes a management method of a signature, whose parameters are the fields of its one record."""

from collections.abc import Callable
from functools import cache, wraps
from inspect import signature
from typing import Any, TypedDict, TypeVar, cast

from cannery.cdk import _system
from cannery.cdk._calls import call_raw, decode_reply, encode
from cannery.cdk._candid import nat64
from cannery_emulator.values import Principal

F = TypeVar("F", bound=Callable[..., Any])

_MANAGEMENT = Principal.from_bytes(b"")
_VERSION = "sender_canister_version"


def remote(
    *,
    name: str | None = None,
    unwraps: str | None = None,
    versioned: bool = False,
    fee: Callable[[dict[str, Any]], int] | None = None,
) -> Callable[[F], F]:
    """`unwraps` is the reply's only field. A `versioned` call is recorded in a history. `fee` says
    how many cycles a request must carry.
    """

    def decorate(stub: F) -> F:
        @cache
        def hints() -> tuple[list[object], object]:
            fields = dict(stub.__annotations__)
            result = fields.pop("return")
            fields.pop("cycles", None)
            if versioned:
                fields[_VERSION] = nat64 | None
            takes = [_record(fields)] if fields else []
            return takes, _record({unwraps: result}) if unwraps else result

        @wraps(stub)
        async def method(*args: object, **named: object) -> Any:
            bound = signature(stub).bind(*args, **named)
            bound.apply_defaults()
            request = dict(bound.arguments)
            cycles = request.pop("cycles", 0)
            if versioned:
                request[_VERSION] = _system.canister_version()
            takes, returns = hints()
            values, called = [request] if takes else [], name or stub.__name__
            # Encoded first, so that a value of the wrong type is reported as that.
            arg = encode(*values, takes=takes)
            answer = await call_raw(
                _MANAGEMENT, called, arg, cycles=fee(request) if fee else cycles
            )
            reply = decode_reply(answer, called, returns)
            return reply[unwraps] if unwraps else reply

        return cast(F, method)

    return decorate


def _record(fields: dict[str, Any]) -> object:
    return cast(Any, TypedDict)("Record", fields)
