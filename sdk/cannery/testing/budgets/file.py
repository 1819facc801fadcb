"""`budgets.toml`: a table for each test, and a line for each of its flows."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from cannery.errors import ProjectError, suggest
from cannery.files import read_text, shown, write_atomically
from cannery.project.document import toml_cause
from cannery_emulator.paths import cache_dir
from cannery_emulator.values import describe, is_whole

VERSION = 1
DEFAULT_TOLERANCE = 2

_HEADER = """\
# What each test's flows may cost. `cannery test --accept-budgets` writes this file again, and keeps
# the tolerance but no comments.
"""
_KEYS = "version", "tolerance_percent", "tests"
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_UNPRINTABLE = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)
_START_AGAIN = "Mend it, or delete it and run `cannery test --accept-budgets`."


class Cost(NamedTuple):
    instructions: int
    cycles: int


@dataclass
class Budgets:
    tolerance_percent: float = DEFAULT_TOLERANCE
    tests: dict[str, dict[str, Cost]] = field(default_factory=dict)

    def text(self) -> str:
        lines = [f"{_HEADER}version = {VERSION}", f"tolerance_percent = {self.tolerance_percent}"]
        for test, flows in sorted(self.tests.items()):
            lines += ["", f"[tests.{_key(test)}]"] if flows else []
            lines += (
                f"{_key(name)} = {{ instructions = {it.instructions:_}, cycles = {it.cycles:_} }}"
                for name, it in sorted(flows.items())
            )
        return "".join(f"{line}\n" for line in lines)


def is_tolerance(value: Any) -> bool:
    return is_whole(value, 0, 2**63) or (type(value) is float and isfinite(value) and value >= 0)


def read(path: Path) -> Budgets:
    """A file that is missing has no budgets."""
    if not path.exists():
        return Budgets()
    text = read_text(path)
    try:
        document = tomllib.loads(text)
        if is_whole(version := document.get("version"), VERSION + 1, 2**63):
            raise ProjectError(
                f"{shown(path)} is version {version}, from a newer Cannery. Upgrade."
            )
        if unknown := sorted(document.keys() - _KEYS):
            advice = suggest(unknown[0].lower(), _KEYS)
            raise ProjectError(f"{shown(path)}: {unknown[0]!r} is none of its keys. {advice}")
        return _budgets(document)
    except (ValueError, RecursionError) as error:
        if found := _CONFLICT.search(text):
            line = text.count("\n", 0, found.start()) + 1
            advice = "Keep either side, and run `cannery test --accept-budgets`."
            raise ProjectError(f"{shown(path)}:{line}: A merge is unfinished. {advice}") from None
        cause = toml_cause(error, text)
        raise ProjectError(f"{shown(path)}: {error}.{cause} {_START_AGAIN}") from None


@contextmanager
def editing(path: Path) -> Iterator[Budgets]:
    """Runs of pytest that share a file take turns, and each keeps what the others wrote."""
    path = path.resolve()
    with FileLock(cache_dir() / "locks" / f"{sha256(bytes(path)).hexdigest()[:16]}.lock"):
        budgets = read(path)
        before = budgets.text()
        yield budgets
        if budgets.text() != before:
            write_atomically(path, budgets.text().encode())


def _budgets(document: dict[str, Any]) -> Budgets:
    if not is_whole(version := document.get("version"), VERSION, VERSION):
        found = "" if version is None else f", not {describe(version)}"
        raise ValueError(f"It must begin with `version = {VERSION}`{found}")
    if not is_tolerance(tolerance := document.get("tolerance_percent", DEFAULT_TOLERANCE)):
        raise ValueError(f"`tolerance_percent` is a number from 0, not {describe(tolerance)}")
    tests = _table(document.get("tests", {}), "`tests`")
    return Budgets(
        tolerance,
        {
            test: {name: _cost(it, test, name) for name, it in _table(flows, repr(test)).items()}
            for test, flows in tests.items()
        },
    )


def _table(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{what} is a table, not {describe(value)}")
    return value


def _cost(value: object, test: str, name: str) -> Cost:
    what = f"The flow {name!r} of {test!r}"
    figures = _table(value, what)
    if figures.keys() != set(Cost._fields):
        raise ValueError(f"{what} has `instructions` and `cycles`, not {describe(list(figures))}")
    for key, figure in figures.items():
        if not is_whole(figure, 0, 2**128):
            raise ValueError(f"{what} has {describe(figure)} {key}, which is no whole number")
    return Cost(**figures)


def _key(name: str) -> str:
    """TOML's quoting is JSON's, but for a character that it forbids and those that mislead."""
    if _BARE_KEY.fullmatch(name):
        return name
    return _UNPRINTABLE.sub(lambda it: f"\\u{ord(it[0]):04x}", json.dumps(name, ensure_ascii=False))
