"""One build: from a main file to a module."""

import os
import sys
from pathlib import Path

from cannery.compiler import image, turns
from cannery.compiler.bundle import Bundle
from cannery.compiler.failures import Failure, explain
from cannery.compiler.snapshot import START, starting_point
from cannery.coverage import special
from cannery.errors import BuildError, ProjectError, UsageError
from cannery.files import read_bytes, shown
from cannery.flow.hosts import own_runtime
from cannery_emulator.legible import printable

_FOR_TIMERS = 2  # entry points, which every canister has
_MODULE_LIMIT_MIB = 100  # mainnet installs nothing larger


def compile_canister(main: Path) -> bytes:
    """The module for the canister whose code starts in `main`."""
    project = _Project(main, with_installed=True)  # before the runtime, whose first build is slow
    return project.finish(turns.build(project.answer, _say))


class Compiler:
    """For a stranger's code, which can import no installed package and is not remembered.

    Once it is made it needs no job store, so the process can be confined.
    """

    def __init__(self) -> None:
        with own_runtime() as runtime:
            self._interpreter, self._started = runtime._run(starting_point(), [START]).value

    def compile(self, main: Path) -> bytes:
        from cannery.compiler.guest_build import GuestBuild

        project = _Project(main, with_installed=False)
        return project.finish(
            GuestBuild(project.answer, _say).run(self._interpreter, self._started)
        )


class _Project:
    def __init__(self, main: Path, *, with_installed: bool) -> None:
        if main.suffix != ".py":
            raise UsageError(f"{shown(main)} is not a .py file. Name the canister's main file.")
        try:
            read_bytes(main)
        except ProjectError as error:
            raise UsageError(str(error)) from None
        self._main = main.absolute()
        self._shown = shown(main)
        self._bundle = Bundle(self._main.parent, with_installed=with_installed)

    def answer(self, verb: str, subject: str) -> bytes:
        match verb:
            case "main":
                return os.fsencode(self._main.name)
            case "file":
                return self._bundle.file(subject)
            case "folder":
                return self._bundle.folder(subject)
            case "module":
                return self._bundle.module(subject)
            case "coverage" if special.is_wanted():
                return os.fsencode(self._main.parent)
        return b""

    def finish(self, built: tuple[bytes, int] | Failure) -> bytes:
        if isinstance(built, Failure):
            raise explain(built, self._main, self._bundle)
        module, entry_points = built
        if entry_points > image.ENTRY_POINTS:
            raise BuildError(
                f"{self._shown} has {entry_points - _FOR_TIMERS} methods and hooks, and a Python "
                f"canister can have {image.ENTRY_POINTS - _FOR_TIMERS}. Split it into several."
            )
        if len(module) > _MODULE_LIMIT_MIB << 20:
            raise BuildError(
                f"{self._shown} makes a module of {len(module) >> 20} MiB, and mainnet installs at "
                f"most {_MODULE_LIMIT_MIB} MiB. Make its data in `@init`, not at the top level."
            )
        return module


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)
