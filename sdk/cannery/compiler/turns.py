"""A build as a series of thunks.

Which files a canister needs shows only as its code runs, and a thunk's inputs must be known before.
So each thunk is one turn of a dialogue: from the answers so far, it gives the next question or the
module. An unchanged canister has every turn remembered, wherever its folder is, and a file that it
never asks for is no input.
"""

import threading
from collections.abc import Callable
from dataclasses import asdict
from queue import SimpleQueue
from typing import Any, NamedTuple

from cannery.compiler.failures import Failure
from cannery.compiler.snapshot import START, starting_point
from cannery.errors import BuildError, JobError
from cannery.flow.hosts import Host, from_json, own_runtime, to_json
from cannery.flow.values import Plain, Value, blob

_SOURCES = "compiler/*.py", "build/wasm.py", "coverage/special.py"
_MOST_PRINTED = 1 << 20  # characters: they are held in memory, and stored with the result


class _Turn(NamedTuple):
    printed: list[str]
    kind: str
    detail: Any
    module: bytes = b""


def build(
    answer: Callable[[str, str], bytes], say: Callable[[str], None]
) -> tuple[bytes, int] | Failure:
    """The module and its number of entry points."""
    start, dialogue = starting_point(), _Dialogue()
    host = Host("python-build", dialogue.take_turn, _SOURCES)
    answers: list[Value] = []
    try:
        with own_runtime() as runtime:
            while True:
                told, module = runtime._run(host.apply(*start, answers), [START, host]).value
                printed, kind, detail = from_json(told)
                for line in printed:
                    say(line)
                if kind != "question":
                    return (module.read(), detail) if kind == "module" else Failure(**detail)
                answers.append(blob(answer(*detail)))
    except JobError as error:
        raise BuildError(error.reason) from None
    finally:
        dialogue.abandon()


class _Abandoned(Exception): ...


class _Dialogue:
    """Keeps the guest waiting at its last question, only so that a turn need not start over."""

    def __init__(self) -> None:
        self._given: list[Value] = []
        self._latest: _Turn | None = None
        self._answers: SimpleQueue[bytes | None] = SimpleQueue()
        self._turns: SimpleQueue[_Turn | BaseException] = SimpleQueue()

    def take_turn(self, interpreter: Value, started: Value, answers: Value) -> Plain:
        wanted = list(answers)
        if self._latest is None:
            threading.Thread(
                target=self._converse, args=[interpreter, started], daemon=True
            ).start()
            self._latest = self._next()
        assert wanted[: len(self._given)] == self._given
        for answer in wanted[len(self._given) :]:
            self._given.append(answer)
            self._answers.put(answer.read())
            self._latest = self._next()
        return to_json(self._latest[:-1]), self._latest.module

    def abandon(self) -> None:
        self._answers.put(None)

    def _next(self) -> _Turn:
        if isinstance(turn := self._turns.get(), BaseException):
            raise turn
        return turn

    def _converse(self, interpreter: Value, started: Value) -> None:
        printed: list[str] = []
        room = _MOST_PRINTED

        def say(line: str) -> None:
            nonlocal room
            if room >= 0:
                printed.append(line[:room])
                if (room := room - len(line) - 1) < 0:
                    printed.append("... The rest of what the top-level code printed is left out.")

        def end_turn(kind: str, detail: object, module: bytes = b"") -> None:
            self._turns.put(_Turn(printed.copy(), kind, detail, module))
            printed.clear()

        def ask(verb: str, subject: str) -> bytes:
            end_turn("question", [verb, subject])
            if (answer := self._answers.get()) is None:
                raise _Abandoned
            return answer

        try:
            from cannery.compiler.guest_build import GuestBuild

            if isinstance(it := GuestBuild(ask, say).run(interpreter, started), Failure):
                end_turn("failure", asdict(it))
            else:
                end_turn("module", it.entry_points, it.module)
        except BaseException as error:  # noqa: BLE001  (it is raised where the turn is waited for)
            self._turns.put(error)
