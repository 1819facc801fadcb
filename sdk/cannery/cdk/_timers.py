"""Any number of timers, over the one that the IC gives a canister.

The global timer runs no callback itself. It calls the canister once for each timer that is due, so
each has a message of its own, and a trap undoes that one alone.
"""

from collections.abc import Awaitable, Callable
from heapq import heapify, heappop, heappush
from typing import TYPE_CHECKING

from cannery.cdk import _system, _tasks
from cannery.cdk._errors import CallError, Rejection
from cannery_emulator.values import RejectCode

if TYPE_CHECKING:
    from datetime import timedelta

METHOD = "<cannery> timer"

_SECOND = 10**9
_END_OF_TIME = 2**64 - 1
_RUNNING = 1
# Each call holds a place in a queue of 500, and cycles for its response.
_MOST_AT_ONCE = 100


class Timer:
    """What `set_timer` and `set_interval` return."""

    __module__ = "cannery.cdk"
    __slots__ = ("_callback", "_interval", "_serial")

    def __init__(self, callback: Callable[[], object], interval: int | None) -> None:
        if not callable(callback):
            raise TypeError(f"A timer takes a function, as `f` and not `f()`. Got {callback!r}.")
        self._callback: Callable[[], object] | None = callback
        self._interval = interval
        self._serial = _tasks.next_serial()

    def cancel(self) -> None:
        """It will not start again. A run that is already at an `await` goes on."""
        global _cancelled  # noqa: PLW0603
        self._callback = None
        _cancelled += 1
        if 2 * _cancelled > len(_queue):
            _queue[:] = [entry for entry in _queue if entry[2]._callback is not None]
            heapify(_queue)
            _cancelled = 0


_queue: list[tuple[int, int, Timer]] = []
_cancelled = 0
_called: dict[bytes, Timer] = {}
"""Those whose call has been sent and has not run, by its argument."""


def set_timer(delay: "float | timedelta", callback: Callable[[], object]) -> Timer:
    """Runs `callback`, which may be async, once, after `delay` seconds. An upgrade cancels it.

    A delay below zero, as to a deadline that has passed, is none.
    """
    timer = Timer(callback, None)
    _schedule(timer, _system.time() + _nanoseconds(max(_seconds(delay), 0)))
    return timer


def set_interval(interval: "float | timedelta", callback: Callable[[], object]) -> Timer:
    """Runs `callback` every `interval` seconds. A turn is skipped while the last is running."""
    period = max(_nanoseconds(_seconds(interval)), 1)
    timer = Timer(callback, period)
    _schedule(timer, _system.time() + period)
    return timer


def _seconds(duration: "float | timedelta") -> float:
    return duration if isinstance(duration, int | float) else duration.total_seconds()


def _nanoseconds(seconds: float) -> int:
    if not seconds >= 0:
        raise ValueError(f"A timer cannot wait for {seconds!r} seconds.")
    return round(min(seconds * _SECOND, _END_OF_TIME))


def _schedule(timer: Timer, due: int) -> None:
    heappush(_queue, (due, timer._serial, timer))
    _arm()


def _arm() -> None:
    if _queue:
        _system.global_timer_set(min(_queue[0][0], _END_OF_TIME))


def call_those_due() -> None:
    """The canister's global timer."""
    now, due = _system.time(), list[tuple[int, int, Timer]]()
    while _queue and _queue[0][0] <= now and len(due) < _MOST_AT_ONCE:
        due.append(heappop(_queue))
    for time, _, timer in due:
        if timer._callback is not None:
            _tasks.start(_call(timer, time))
    _arm()


async def _call(timer: Timer, due: int) -> None:
    key = timer._serial.to_bytes(16)
    _called[key] = timer
    try:
        await _tasks.exchange(_system.canister_self(), METHOD, key, 0, None)
    except CallError as error:
        turned_away = error.code == RejectCode.SYS_TRANSIENT
        if _called.pop(key, None) and (turned_away or _system.canister_status() != _RUNNING):
            _schedule(timer, _system.time() + _SECOND)
            return
    if timer._interval and timer._callback is not None:
        turns = (_system.time() - due) // timer._interval + 1
        _schedule(timer, due + turns * timer._interval)


def run_one() -> None:
    """The update method that `call_those_due` calls."""
    if _system.msg_caller() != _system.canister_self():
        _system.msg_reject("Only the canister itself runs its timers.")
    else:
        _tasks.start(_run(_called.pop(_system.msg_arg_data(), None)))


async def _run(timer: Timer | None) -> None:
    try:
        if timer and timer._callback is not None:
            result = timer._callback()
            if isinstance(result, Awaitable):
                await result
    except Rejection as rejection:
        _system.debug_print(str(rejection))
    if not _tasks.cleaning_up:
        _system.msg_reply(b"")
