"""Measuring coverage over a block of code."""

import json
import os
from collections import Counter, defaultdict
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Self

from cannery.coverage import sources, special
from cannery.coverage.report import Report
from cannery.coverage.tally import Tally
from cannery.errors import UsageError
from cannery.files import check_path
from cannery_emulator import _native
from cannery_emulator.paths import code_cache_dir

# The core has one switch and one tally for the whole process, which these share.
_measuring: list["Coverage"] = []


class Coverage:
    """Inside `with`, canisters are built for coverage, and every network in this process counts
    their lines. Files are named from `root`, by default the working folder."""

    __module__ = "cannery.testing"

    def __init__(self, root: str | PathLike[str] = ".") -> None:
        check_path(root, "`root`")
        self._root = Path(root).resolve()
        self._tally = Tally()
        self._builds = ExitStack()

    def __enter__(self) -> Self:
        if self in _measuring:
            raise UsageError("This `Coverage` is measuring already.")
        _collect()
        _measuring.append(self)
        _native.set_coverage(code_cache_dir(), True)
        self._builds.enter_context(special.wanted())
        return self

    def __exit__(self, *_: object) -> None:
        self._builds.close()
        try:
            _collect()
        finally:
            _measuring.remove(self)
            _native.set_coverage(code_cache_dir(), bool(_measuring))

    def report(self) -> Report:
        """What has run so far."""
        if self in _measuring:
            _collect()
        files: defaultdict[Path, Counter[int]] = defaultdict(Counter)
        for name in self._tally.runs:
            files[Path(os.path.realpath(name))].update(self._tally.lines_of(name))
        named = {}
        for file, lines in files.items():
            if sources.is_own(file, self._root):
                kept = sorted(lines.keys() - sources.lines_that_never_run(file))
                name = Path(os.path.relpath(file, self._root)).as_posix()
                named[name] = {line: lines[line] for line in kept}
        return Report({name: named[name] for name in sorted(named) if named[name]})


def include(module: bytes) -> None:
    """Has the module's lines reported even if it never runs."""
    _native.compile_module(module, code_cache_dir())
    for note in _native.read_metadata(module).get(special.SECTION, b"").split(b"\0"):
        for coverage in _measuring:
            coverage._tally.add_note(note)


def _collect() -> None:
    taken = json.loads(_native.take_coverage(code_cache_dir()))
    for coverage in _measuring:
        coverage._tally.add(taken)
