"""Entry points: what runs between the IC and a user's function. Every instruction here is paid."""

from collections.abc import Callable
from typing import Any

from cannery.cdk import _stable, _tasks
from cannery.cdk._candid import CandidError
from cannery.cdk._decorators import Function
from cannery.cdk._errors import Rejection, place_of
from cannery.cdk._hints import Hints
from cannery.cdk._system import (
    accept_message,
    debug_print,
    msg_arg_data,
    msg_caller,
    msg_method_name,
    msg_reject,
    msg_reply,
    trap,
)
from cannery_emulator.values import Principal

Entry = Callable[[], object]


def method(
    name: str, function: Function, hints: Hints, guard: Entry | None, *, saves: bool
) -> Entry:
    decode, encode = hints.arguments.decode, hints.results.encode
    nothing = None if hints.results.hints else encode(None)

    def entry() -> None:
        try:
            if guard:
                _admit(name, guard)
            try:
                args = decode(msg_arg_data())
            except CandidError as error:
                args = _unreadable(name, hints, error)
            result = function(*args)
        except Rejection as rejection:
            msg_reject(str(rejection))
        else:
            try:
                msg_reply(nothing if nothing and result is None else encode(result))
            except CandidError as error:
                _wrong_result(function, error)
        if saves:
            _stable.save()

    return entry


def async_method(name: str, function: Function, hints: Hints, guard: Entry | None) -> Entry:
    decode, encode = hints.arguments.decode, hints.results.encode

    async def respond() -> None:
        try:
            if guard:
                _admit(name, guard)
            try:
                args = decode(msg_arg_data())
            except CandidError as error:
                args = _unreadable(name, hints, error)
            result = await function(*args)
        except Rejection as rejection:
            if not _tasks.cleaning_up:
                msg_reject(str(rejection))
            return
        try:
            if not _tasks.cleaning_up:  # as when a bare `except` has swallowed the unwinding
                msg_reply(encode(result))
        except CandidError as error:
            _wrong_result(function, error)

    return lambda: _tasks.start(respond())


def _admit(name: str, guard: Entry) -> None:
    if not _verdict(guard, f"The guard of {name}"):
        raise Rejection(f"{Principal.from_bytes(msg_caller())} may not call {name}.")


def _verdict(judge: Entry, subject: str) -> bool:
    """Only a bool counts, so that a forgotten `return` or a returned message lets nobody in."""
    verdict = judge()
    if not isinstance(verdict, bool):
        raise TypeError(f"{subject} must return True or False, not {verdict!r}.")
    return verdict


def _unreadable(name: str, hints: Hints, error: CandidError) -> list[Any]:
    if hints.parameters or msg_arg_data():
        raise Rejection(f"Invalid arguments for {name}: {error}")
    return []  # some clients send no bytes for no arguments


def _wrong_result(function: Function, error: CandidError) -> None:
    filename, lineno = place_of(function)
    subject = f'File "{filename}", line {lineno}: {function.__name__}'
    trap(f"{subject} returned a value that does not fit its hint: {error}")


def install(kind: str, function: Function | None, hints: Hints | None) -> Entry:
    """`init` or `post_upgrade`, which stable structures need even if the user has none."""

    def entry() -> None:
        if _stable.declared():
            _stable.attach()
        if function and hints:
            try:
                args = hints.arguments.decode(msg_arg_data()) if hints.parameters else ()
            except CandidError as error:
                trap(f"Invalid arguments for {kind}: {error}")
            function(*args)
        _stable.save()

    return entry


def pre_upgrade(function: Function) -> Entry:
    def entry() -> None:
        function()
        _stable.save()

    return entry


def inspect_message(function: Function) -> Entry:
    def entry() -> None:
        if _verdict(lambda: function(msg_method_name()), "inspect_message"):
            accept_message()

    return entry


def system_task(function: Function, *, is_async: bool) -> Entry:
    async def run() -> None:
        try:
            result = function()
            if is_async:
                await result
        except Rejection as rejection:  # there is no caller to tell
            debug_print(str(rejection))

    return lambda: _tasks.start(run())
