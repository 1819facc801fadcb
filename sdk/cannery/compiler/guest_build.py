"""Runs a canister's top-level code. All that it knows of the project is what it is answered."""

import ast
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from cannery.build.wasm import with_metadata
from cannery.compiler import image
from cannery.compiler.failures import Failure
from cannery.compiler.machine import Answer, Machine, Stopped
from cannery.coverage import special
from cannery.flow.values import Value


class Built(NamedTuple):
    module: bytes
    entry_points: int


class GuestBuild:
    def __init__(self, ask: Answer, say: Callable[[str], None]) -> None:
        self._ask = ask
        self._say = say
        self._entry_names: list[str] = []
        self._service = ""
        self._outlines: list[str] | None = None
        self._failure: Failure | None = None
        self._stack: list[tuple[str, int]] = []

    def run(self, interpreter: Value, started: Value) -> Built | Failure:
        machine = Machine(interpreter, self._answer, self._say)
        machine.restore(started.read())
        try:
            machine.run("build")
        except Stopped as stop:
            with suppress(Stopped):  # the interpreter may be too damaged to say
                machine.run("locate")
            own = (place for place in self._stack if not place[0].startswith(("/", "<")))
            kind = "endless" if stop.is_out_of_fuel else "stopped"
            self._failure = Failure(kind, str(stop), *next(own, (None, None)))
        if self._failure:
            return self._failure
        module = image.write_module(interpreter.read(), machine.save(), self._entry_names)
        if self._outlines is not None:
            notes = "\0".join(self._outlines).encode(errors="replace")
            module = with_metadata(module, special.SECTION, notes, "private")
        module = with_metadata(module, "candid:service", self._service, "public")
        return Built(module, len(self._entry_names))

    def _answer(self, verb: str, subject: str) -> bytes:
        match verb:
            case "linked":
                self._entry_names, self._service = ast.literal_eval(subject)
            case "lines":
                self._outlines = ast.literal_eval(subject)
            case "failed":
                self._failure = Failure(**ast.literal_eval(subject))
            case "frame":
                line, _, filename = subject.partition(" ")
                self._stack.append((filename, int(line)))
            case _:
                return self._ask(verb, subject)
        return b""
