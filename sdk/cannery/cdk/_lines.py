"""In a build for coverage, tells the emulator which of the project's lines run.

It does so in prints, which leave a message even if its changes are undone. They are:

    has LINES BUILT FILE    two masks in hex: the lines with code, and those that the build ran
    ran LINE TIMES FILE
"""

import sys
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from cannery.cdk import _entry
from cannery.cdk._system import debug_print

_NOTE = "\0cannery "


class Watcher:
    """`folder` is where the project is on the host."""

    def __init__(self, folder: str, is_running: Callable[[], bool]) -> None:
        self._folder = folder
        self._is_running = is_running
        self._lines: dict[str, int] = {}
        self._built: dict[str, int] = {}
        self._repeats: dict[str, dict[int, int]] = {}  # in this message, by file and line
        self._monitoring: Any = vars(sys)["monitoring"]  # which the host's Python may lack
        self._tool = self._monitoring.COVERAGE_ID
        self._monitoring.use_tool_id(self._tool, "cannery")
        self._monitoring.register_callback(self._tool, self._monitoring.events.LINE, self._on_line)
        for name in ("run", "reply", "reject", "cleanup"):
            setattr(_entry, name, self._as_message(getattr(_entry, name)))

    def watch(self, module: CodeType) -> None:
        """Takes a module's code before it runs. Only the project's files have relative names."""
        if not (file := module.co_filename).startswith("/"):
            lines = set()
            for code in _within(module):
                self._monitoring.set_local_events(self._tool, code, self._monitoring.events.LINE)
                lines |= {line for *_, line in code.co_lines() if line}
            self._lines[file] = sum(1 << line for line in lines)

    def outlines(self) -> list[str]:
        return [self._outline(file) for file in self._lines]

    def _outline(self, file: str) -> str:
        return f"has {self._lines[file]:x} {self._built.get(file, 0):x} {self._folder}/{file}"

    def _on_line(self, code: CodeType, line: int) -> None:
        file = code.co_filename
        repeats = self._repeats.get(file)
        if repeats and line in repeats:
            repeats[line] += 1
        elif not self._is_running():
            self._built[file] = self._built.get(file, 0) | 1 << line
        else:  # A first run is told at once, as a trap may leave no other chance.
            if not repeats:
                debug_print(_NOTE + self._outline(file))
            self._repeats.setdefault(file, {})[line] = 0
            self._tell(file, line, 1)

    def _tell(self, file: str, line: int, times: int) -> None:
        debug_print(f"{_NOTE}ran {line} {times} {self._folder}/{file}")

    def _as_message(self, entry: Callable[[int], None]) -> Callable[[int], None]:
        def message(number: int) -> None:
            try:
                entry(number)
            finally:
                by_file, self._repeats = self._repeats, {}
                for file, repeats in by_file.items():
                    for line, times in repeats.items():
                        if times:
                            self._tell(file, line, times)

        return message


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _within(constant)
