"""Coroutines, stepped from the callbacks of the calls that they await.

A suspended task waits for one thing: a call, known by its ticket, or a group of branches. A trap
rolls the heap back, so the cleanup callback finds the task as it was at its `await`.
"""

# ruff: noqa: PLW0603 (a canister is one thread, and this is its scheduler)

from collections.abc import Awaitable, Coroutine, Generator
from inspect import isawaitable
from types import coroutine
from typing import Any, Literal, TypeVar, overload

from cannery.cdk import _stable, _system
from cannery.cdk._errors import CallError, Rejection, describe

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")

Steps = Coroutine[Any, Any, None]

_UNHEARD = 0
"""The ticket of every one-way call."""
_TICKETS = 2**32 - 1
_SERIALS_PER_VERSION = 4096

_UPGRADED = (
    "The canister was upgraded while this method was waiting for a call, so it cannot go on. "
    "Stop a canister before upgrading it."
)
_BRANCH_TRAPPED = "A branch of `gather` trapped. The canister's log has its traceback."


class _Method:
    """What the tasks of one call share: the stable values that they may still change."""

    held: Any = None


class _Task:
    __slots__ = ("group", "method", "steps")

    def __init__(self, steps: Steps, group: "_Group | None") -> None:
        self.steps = steps
        self.group = group
        self.method = _current


class _Group:
    """The branches of one `gather`."""

    __slots__ = ("parent", "rejection", "running")

    def __init__(self, running: int) -> None:
        self.running = running
        self.parent: _Task | None = None
        self.rejection: Rejection | None = None

    def end_branch(self) -> _Task | None:
        """The task to go on with, if that branch was the last."""
        self.running -= 1
        return None if self.running else self.parent


class _Ticket(int):
    """A class of its own, so that nothing else that an awaitable yields is taken for one."""

    __slots__ = ()


_waiting: dict[int, _Task] = {}
_current = _Method()
_last_serial = 0
cleaning_up = False
"""While it is set, a call or a reply would trap, and undo the cleanup."""


def next_serial() -> int:
    """A number that this canister has not used before, even with a heap since wiped."""
    global _last_serial
    _last_serial = max(_last_serial + 1, _system.canister_version() * _SERIALS_PER_VERSION)
    return _last_serial


def start(steps: Steps) -> None:
    global _current
    _current = _Method()
    _advance(_Task(steps, None), None)
    _current.held = _stable.save()


def resume(ticket: int, *, replied: bool) -> None:
    if task := _wake(ticket):
        _advance(task, replied)
        _current.held = _stable.save()
    elif ticket != _UNHEARD:
        _system.trap(_UPGRADED)


def abandon(ticket: int) -> None:
    """Unwinds the task whose callback trapped, and any that were waiting for it alone."""
    global cleaning_up
    if not (task := _wake(ticket)):
        return
    cleaning_up = True
    while task:
        try:
            task.steps.close()
        except BaseException as error:  # noqa: BLE001 (a trap would undo what has been released)
            _system.debug_print(describe(error))
        if not task.group:
            break
        task.group.rejection = Rejection(_BRANCH_TRAPPED)
        task = task.group.end_branch()
    _current.held = _stable.save()
    cleaning_up = False


def _wake(ticket: int) -> _Task | None:
    global _current
    if task := _waiting.pop(ticket, None):
        _current = task.method
        _stable.resume(_current.held)
    return task


def _advance(task: _Task | None, replied: bool | None) -> None:
    while task:
        try:
            awaited = task.steps.send(replied)
        except StopIteration:
            pass
        else:
            _park(task, awaited)
            return
        task = task.group.end_branch() if task.group else None


def _park(task: _Task, awaited: object) -> None:
    if type(awaited) is _Ticket:
        _waiting[awaited] = task
    elif type(awaited) is _Group:
        awaited.parent = task
    else:
        error = RuntimeError(
            "A canister has no event loop. It can await calls, `cannery.cdk.gather` and its own "
            "coroutines, and nothing from asyncio."
        )
        try:
            task.steps.throw(error)
        finally:
            _system.trap(describe(error))


def _refuse_in_cleanup(name: str) -> None:
    if cleaning_up:
        raise RuntimeError(f"{name} cannot be called while cleaning up after a trap.")


def send(
    callee: bytes, method: str, arg: bytes, cycles: int, timeout: int | None, ticket: int = _UNHEARD
) -> None:
    _refuse_in_cleanup(method)
    if not (isinstance(cycles, int) and 0 <= cycles < 2**128):
        raise ValueError(f"`cycles` is a whole number from 0 up, not {cycles!r}.")
    if timeout is not None and not (isinstance(timeout, int) and 0 <= timeout < 2**32):
        raise ValueError(f"`timeout` is a whole number of seconds, or None, not {timeout!r}.")
    if code := _system.call(callee, method, arg, cycles, timeout, ticket):
        reason = "It was not sent: the queue is full, or the canister is short of cycles."
        raise CallError(code, reason, method)


@coroutine
def exchange(
    callee: bytes, method: str, arg: bytes, cycles: int, timeout: int | None
) -> Generator[_Ticket, bool, bytes]:
    """Sends a call, and waits for its reply."""
    while (ticket := next_serial() % _TICKETS + 1) in _waiting:
        pass
    send(callee, method, arg, cycles, timeout, ticket)
    if (yield _Ticket(ticket)):
        return _system.msg_arg_data()
    raise CallError(_system.msg_reject_code(), _system.msg_reject_msg(), method)


@overload
async def gather(a: Awaitable[A], b: Awaitable[B], /) -> tuple[A, B]: ...
@overload
async def gather(a: Awaitable[A], b: Awaitable[B], c: Awaitable[C], /) -> tuple[A, B, C]: ...
@overload
async def gather(
    a: Awaitable[A], b: Awaitable[B], c: Awaitable[C], d: Awaitable[D], /
) -> tuple[A, B, C, D]: ...
@overload
async def gather(
    *branches: Awaitable[A], return_exceptions: Literal[False] = False
) -> tuple[A, ...]: ...
@overload
async def gather(*branches: Awaitable[A], return_exceptions: bool) -> tuple[A | Exception, ...]: ...
async def gather(*branches: Awaitable[Any], return_exceptions: bool = False) -> tuple[Any, ...]:
    """Runs calls or coroutines side by side, and returns their results once all have ended.

    The first `CallError` is raised then. Any other exception traps in the branch that raised it.
    With `return_exceptions`, both are returned as that branch's result.
    """
    _refuse_in_cleanup("gather")
    for branch in branches:
        if not isawaitable(branch):
            raise TypeError(f"Pass calls one by one, as in `gather(*calls)`, not {branch!r}.")
    group = _Group(len(branches))
    results: list[Any] = [None] * len(branches)
    failed: list[int] = []
    caught = Exception if return_exceptions else CallError

    async def run(index: int) -> None:
        try:
            results[index] = await branches[index]
        except caught as error:
            results[index] = error
            failed.append(index)
        except Rejection as rejection:
            group.rejection = group.rejection or rejection

    try:
        for index in range(len(branches)):
            _advance(_Task(run(index), group), None)
    except BaseException as error:  # noqa: BLE001 (if it were caught, branches would be orphaned)
        _system.trap(describe(error))
    if group.running:
        await _wait_for(group)
    if group.rejection:
        raise group.rejection
    if failed and not return_exceptions:
        raise results[min(failed)]
    return tuple(results)


@coroutine
def _wait_for(group: _Group) -> Generator[_Group, object, None]:
    yield group
