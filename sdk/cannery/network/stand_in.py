"""A Python object in a canister's place.

The canister is a real one, of a module whose methods the engine hands over to `_perform`. The
object's attributes lie pickled in its stable memory, so they fork and roll back with the rest.
"""

import inspect
import json
import pickle
from dataclasses import dataclass
from hashlib import sha256
from traceback import format_exception_only
from typing import Any

from cannery.candid import Interface
from cannery.errors import UsageError
from cannery.network.reject import Reject
from cannery_emulator import _native
from cannery_emulator.paths import code_cache_dir
from cannery_emulator.values import Principal, describe

_ELSEWHERE = "This is a stand-in for an object in another process."


@dataclass(frozen=True)
class _Role:
    kind: type
    initial: bytes
    interface: Interface


_roles: dict[bytes, _Role] = {}


def module_for(actor: object, interface: Interface) -> bytes:
    kind = type(actor)
    if isinstance(actor, type) or not hasattr(actor, "__dict__"):
        raise UsageError(f"A stand-in is an object with attributes, not {describe(actor)}.")
    if not any(callable(getattr(actor, name, None)) for name in interface.methods):
        raise UsageError(f"{kind.__name__} has none of the methods that the Candid lists.")
    try:
        initial = pickle.dumps(vars(actor))
    except (AttributeError, TypeError, pickle.PicklingError) as error:
        raise UsageError(
            f"A stand-in is copied by pickling its attributes, and {kind.__name__}'s cannot be: "
            f"{error}."
        ) from None
    # By content, so that a replay token is good in the next run too.
    signatures = [f"{name} {it}" for name, it in interface.methods.items()]
    role = sha256(
        repr((kind.__module__, kind.__qualname__, signatures)).encode() + initial
    ).digest()
    _roles[role] = _Role(kind, initial, interface)
    _native.engage_understudy(code_cache_dir(), _perform)
    return _native.assemble_wat(_shim(role, interface), "stand-in")


def _shim(role: bytes, interface: Interface) -> str:
    def quoted(data: bytes) -> str:
        return '"' + "".join(f"\\{byte:02x}" for byte in data) + '"'

    def export(name: str, *, is_query: bool) -> str:
        label = quoted(f"canister_{'query' if is_query else 'update'} {name}".encode())
        return f"(func (export {label}) (call $trap (i32.const 0) (i32.const {len(_ELSEWHERE)})))"

    methods = (export(name, is_query=it.is_query) for name, it in interface.methods.items())
    return f"""(module
        (import "ic0" "trap" (func $trap (param i32 i32)))
        (memory 1)
        (data (i32.const 0) "{_ELSEWHERE}")
        (@custom "icp:private cannery:stand-in" {quoted(role)})
        {" ".join(methods)})"""


def _perform(role: bytes, state: bytes, caller: bytes, name: str, arg: bytes) -> Any:
    if not (known := _roles.get(role)):
        return None
    actor: Any = object.__new__(known.kind)
    vars(actor).update(pickle.loads(state or known.initial))
    signature = known.interface.methods[name]
    types = json.loads(signature.types())
    try:
        method = getattr(actor, name)
        arguments = _as_tuple(signature.decode_arguments(arg), len(types["args"]))
        asks = inspect.signature(method).parameters.get("caller")
        is_told = asks is not None and asks.kind is asks.KEYWORD_ONLY
        result = method(*arguments, **({"caller": Principal.from_bytes(caller)} if is_told else {}))
        reply = signature.encode_results(_as_tuple(result, len(types["results"])))
        return pickle.dumps(vars(actor)), reply
    except Reject as reject:
        return pickle.dumps(vars(actor)), reject.message
    except Exception as error:  # noqa: BLE001 (as in a Python canister, it is a trap)
        return "".join(format_exception_only(error)).strip()


def _as_tuple(value: Any, count: int) -> tuple[Any, ...]:
    return tuple(value) if count > 1 else (value,) * count
