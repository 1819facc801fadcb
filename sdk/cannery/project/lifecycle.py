"""Asking after a deployed canister, and stopping it for good or for a moment."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cannery.errors import CanneryError
from cannery.network.reject import Reject
from cannery.project.stage import Stage
from cannery_emulator.values import Principal

_NOT_FOUND = "IC0301"
_FIRST_POLL_SECONDS, _LAST_POLL_SECONDS = 0.005, 0.25


def read_status(stage: Stage, canister: Principal, *, may_lag: bool = False) -> dict[str, Any]:
    """On a connected network a query goes to one node, which may not have seen the last step."""
    method, target = stage.net.management.canister_status, {"canister_id": canister}
    is_replicated = stage.site.is_connected and not may_lag
    return dict(method.submit(target).result() if is_replicated else method(target))


def status_of(stage: Stage, canister: Principal, *, may_lag: bool = False) -> dict[str, Any] | None:
    """The management canister's report, or `None` if there is no such canister."""
    try:
        return read_status(stage, canister, may_lag=may_lag)
    except Reject as reject:
        if reject.error_code == _NOT_FOUND:
            return None
        raise


def start(stage: Stage, canister: Principal) -> None:
    stage.net.management.start_canister({"canister_id": canister})
    stage.ids.amend(canister, paused=False)


def stop(stage: Stage, canister: Principal) -> None:
    """A canister stops only once its calls are answered, so this names whom it waits for."""
    net = stage.net
    stopping = net.management.stop_canister.submit({"canister_id": canister})
    told: list[Principal] = []
    pause = _FIRST_POLL_SECONDS
    while not stopping.done:
        if (callees := stage.awaited_by(canister)) and callees != told:
            names = ", ".join(map(stage.label, told := callees))
            stage.note(f"{stage.label(canister)} is waiting for an answer from {names}.")
        time.sleep(pause)
        pause = min(2 * pause, _LAST_POLL_SECONDS)
    stopping.result()


@contextmanager
def paused(stage: Stage, canister: Principal) -> Iterator[None]:
    """The canister is stopped during the block. If it was running, it is started whatever happens.

    Should this process be killed, its mark in the ids file leaves that to the next deploy.
    """
    status = read_status(stage, canister)["status"]
    is_marked = any(it.id == canister and it.paused for it in stage.ids.read().values())
    if "running" not in status and not is_marked:
        stop(stage, canister)
        yield
        return
    with _unwinding_on(signal.SIGTERM, signal.SIGHUP):
        try:
            stage.ids.amend(canister, paused=True)
            stop(stage, canister)
            yield
        finally:
            _start_again(stage, canister)


def _start_again(stage: Stage, canister: Principal) -> None:
    try:
        start(stage, canister)
    except CanneryError as error:
        raise CanneryError(
            f"{error}\nThe canister {canister} may still be stopped. The next deploy starts it, "
            f"and so does `cannery canister start {canister}{stage.site.flag}`."
        ) from error


@contextmanager
def _unwinding_on(*signals: signal.Signals) -> Iterator[None]:
    """These signals run `finally` blocks, as Ctrl-C does."""
    fatal = [it for it in signals if signal.getsignal(it) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
