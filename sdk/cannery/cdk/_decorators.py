"""The decorators. They only take notes: `_link` checks those, and makes entry points of them."""

import sys
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

Function = Callable[..., Any]
Guard = Callable[[], bool] | Callable[[Any], bool]
MethodKind = Literal["update", "query", "composite_query"]


class Declaration(NamedTuple):
    kind: str
    function: Function
    filename: str
    lineno: int
    name: str | None = None
    guard: Guard | None = None


declarations: list[Declaration] = []
queries: dict[object, str] = {}
"""The name that each query's function is exported under, once the canister is linked."""


def _declare(kind: str, function: F, name: str | None = None, guard: Guard | None = None) -> F:
    if not callable(function):
        raise TypeError(
            f"@{kind} goes directly above a function, and its options have names, as in "
            f'@update(name="put"). It was given {function!r}.'
        )
    frame = sys._getframe(2)
    place = frame.f_code.co_filename, frame.f_lineno
    declarations.append(Declaration(kind, function, *place, name, guard))
    return function


def claim(member: object) -> list[Declaration]:
    """Takes the declarations of a class's member out of those that stand alone."""
    claimed = [it for it in declarations if it.function is member]
    declarations[:] = [it for it in declarations if it.function is not member]
    return claimed


class _MethodDecorator:
    def __init__(self, kind: MethodKind, doc: str) -> None:
        self._kind = kind
        self.__doc__ = doc

    @overload
    def __call__(self, function: F, /) -> F: ...
    @overload
    def __call__(
        self, /, *, name: str | None = None, guard: Guard | None = None
    ) -> Callable[[F], F]: ...
    def __call__(
        self, function: Any = None, /, *, name: str | None = None, guard: Guard | None = None
    ) -> Any:
        """`name` is the method's, in place of the function's. Unless `guard` returns True, a call
        is rejected before its arguments are read.
        """
        if function is None:
            return lambda function: _declare(self._kind, function, name, guard)
        return _declare(self._kind, function, name, guard)


update = _MethodDecorator("update", "A method whose changes are kept. It may be async.")
query = _MethodDecorator("query", "A method that is quick and free, and whose changes are lost.")
composite_query = _MethodDecorator("composite_query", "A query that may await other queries.")


def init(function: F) -> F:
    """Runs when the canister is installed. Its parameters are the init arguments."""
    return _declare("init", function)


def pre_upgrade(function: F) -> F:
    """Runs in the old code as an upgrade begins. If it traps, the upgrade fails."""
    return _declare("pre_upgrade", function)


def post_upgrade(function: F) -> F:
    """Runs in the new code, in place of `init`. It takes the init arguments, or none."""
    return _declare("post_upgrade", function)


def inspect_message(function: F) -> F:
    """Is given the name of the update that a user calls, and returns whether to let it in.

    It saves cycles, but is no access control: it runs on one node, and not for canisters' calls.
    """
    return _declare("inspect_message", function)


def heartbeat(function: F) -> F:
    """Runs every round, at a cost. It may be async."""
    return _declare("heartbeat", function)


def on_low_wasm_memory(function: F) -> F:
    """Runs once when free memory falls below `wasm_memory_threshold`. It may be async."""
    return _declare("on_low_wasm_memory", function)


def canister(cls: type[T]) -> type[T]:
    """Makes a class the canister. Its annotated fields are kept in stable memory, its `__init__`
    is `init`, and its decorated methods are the interface.
    """
    return _declare("canister", cls)
