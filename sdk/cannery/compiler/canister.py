"""One build: from a main file to a module."""

import ast
import os
from contextlib import suppress
from pathlib import Path

from cannery.build.wasm import with_metadata
from cannery.compiler import image, runtime
from cannery.compiler.bundle import Bundle
from cannery.compiler.failures import Failure, explain
from cannery.compiler.machine import Machine, Stopped
from cannery.compiler.snapshot import started_memory
from cannery.coverage import special
from cannery.errors import BuildError, ProjectError, UsageError
from cannery.project.files import read_bytes, shown

_MODULE_LIMIT_MIB = 100  # mainnet installs nothing larger


def compile_canister(main: Path, *, with_installed: bool = True) -> bytes:
    """The module for the canister whose code starts in `main`.

    Unless `with_installed`, it can import no package that is installed on this machine.
    """
    if main.suffix != ".py":
        raise UsageError(f"{shown(main)} is not a .py file. Name the canister's main file.")
    try:
        read_bytes(main)  # before the runtime, whose first build takes minutes
    except ProjectError as error:
        raise UsageError(str(error)) from None

    folder = runtime.ensure_runtime()
    build = _Build(main.absolute(), with_installed)
    memory = build.run(folder)
    if len(build.entry_names) > image.ENTRY_POINTS:
        raise BuildError(
            f"{shown(main)} has {len(build.entry_names)} methods and hooks, and a Python canister "
            f"can have {image.ENTRY_POINTS}. Split it into several."
        )
    interpreter = (folder / runtime.INTERPRETER).read_bytes()
    module = image.write_module(interpreter, memory, build.entry_names)
    if len(module) > _MODULE_LIMIT_MIB << 20:
        raise BuildError(
            f"{shown(main)} makes a module of {len(module) >> 20} MiB, and mainnet installs at "
            f"most {_MODULE_LIMIT_MIB} MiB. Make its data in `@init`, not at the top level."
        )
    if special.is_wanted():
        notes = "\0".join(build.outlines).encode(errors="replace")
        module = with_metadata(module, special.SECTION, notes, "private")
    return with_metadata(module, "candid:service", build.service, "public")


class _Build:
    def __init__(self, main: Path, with_installed: bool) -> None:
        self.entry_names: list[str] = []
        self.service = ""
        self.outlines: list[str] = []
        self._main = main
        self._bundle = Bundle(main.parent, with_installed=with_installed)
        self._failure: Failure | None = None
        self._stack: list[tuple[str, int]] = []

    def run(self, folder: Path) -> bytes:
        """The canister's memory after its top-level code."""
        machine = Machine(folder / runtime.INTERPRETER, self._answer)
        machine.restore(started_memory(folder))
        try:
            machine.run("build")
        except Stopped as stop:
            with suppress(Stopped):  # the interpreter may be too damaged to say
                machine.run("locate")
            own = (place for place in self._stack if not place[0].startswith(("/", "<")))
            kind = "endless" if stop.is_out_of_fuel else "stopped"
            self._failure = Failure(kind, str(stop), *next(own, (None, None)))
        if self._failure:
            raise explain(self._failure, self._main, self._bundle)
        return machine.save()

    def _answer(self, verb: str, subject: str) -> bytes:
        match verb:
            case "main":
                return os.fsencode(self._main.name)
            case "file":
                return self._bundle.file(subject)
            case "folder":
                return self._bundle.folder(subject)
            case "module":
                return self._bundle.module(subject)
            case "linked":
                self.entry_names, self.service = ast.literal_eval(subject)
            case "coverage" if special.is_wanted():
                return os.fsencode(self._main.parent)
            case "lines":
                self.outlines = ast.literal_eval(subject)
            case "failed":
                self._failure = Failure(**ast.literal_eval(subject))
            case "frame":
                line, _, filename = subject.partition(" ")
                self._stack.append((filename, int(line)))
        return b""
