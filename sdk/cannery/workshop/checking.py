"""Runs a lesson's checks on a built module, in a child process with caps on time and memory."""

import json
import math
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cannery.build.script import without_secrets
from cannery.compiler.canister import compile_canister
from cannery.errors import CanneryError, ProjectError, UsageError
from cannery.files import shown
from cannery.workshop.lesson import CHECKS, MOST_SECONDS, Lesson
from cannery.workshop.results import CheckResult, Report
from cannery_emulator import legible

_given_modules: dict[tuple[object, ...], bytes] = {}


def check_module(lesson: Lesson, module: bytes, *, seconds: float | None = None) -> Report:
    """`module` is only ever run as Wasm, and whatever is wrong with it is told in the report.

    What is wrong with the lesson's checks is a `ProjectError`. `seconds` replaces the lesson's cap.
    """
    seconds = lesson.seconds if seconds is None else seconds
    if not isinstance(module, bytes):
        raise UsageError(f"Give the module as bytes, not as {type(module).__name__}.")
    if not 0 < seconds <= MOST_SECONDS:
        raise UsageError(f"The cap is above 0 and at most {MOST_SECONDS} seconds, not {seconds}.")
    with TemporaryDirectory(prefix="cannery-checks-") as name:
        scratch = Path(name)
        (scratch / "given").mkdir()
        for given in lesson.given_canisters:
            (scratch / "given" / f"{given}.wasm").write_bytes(_given_module(lesson, given))
        (scratch / f"{lesson.canister}.wasm").write_bytes(module)
        ending = _run(lesson, scratch, seconds)
        lines = (scratch / "events").read_bytes().split(b"\n")[:-1]  # the last may be cut short
    return _report(lesson, [json.loads(line) for line in lines], ending)


def _given_module(lesson: Lesson, name: str) -> bytes:
    key = (name, *lesson.given_files.items())
    if key not in _given_modules:
        _given_modules[key] = compile_canister(lesson.folder / "given" / f"{name}.py")
    return _given_modules[key]


def _run(lesson: Lesson, scratch: Path, seconds: float) -> str:
    """Returns what to say of a check that the child did not finish."""
    (scratch / "events").touch()
    command = [sys.executable, "-P", "-m", "cannery.workshop.child"]
    command += [str(lesson.folder / CHECKS), lesson.canister, str(math.ceil(seconds))]
    environment = {k: v for k, v in without_secrets().items() if not k.startswith("PYTEST_")}
    try:
        child = subprocess.run(
            command,
            cwd=scratch,
            env={**environment, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "TMPDIR": str(scratch)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return (
            f"The checks were stopped after {seconds:g} seconds. "
            "Look for a loop or a chain of calls that never ends."
        )
    status = child.returncode
    ending = f"exited with status {status}" if status >= 0 else f"got signal {-status}"
    return f"The process that ran the checks {ending}.\n{legible.text(child.stderr)}".strip()


def _report(lesson: Lesson, events: list[dict[str, Any]], ending: str) -> Report:
    file = shown(lesson.folder / CHECKS)
    match events:
        case [{"broken": problem}, *_]:
            raise ProjectError(f"{file} cannot be loaded:\n{problem}")
        case [{"checks": []}, *_]:
            raise ProjectError(f"{file} has no checks. Each is a function named `test_...`.")
        case []:
            raise CanneryError(f"No check of {file} began. {ending}")
    verdicts = {it["name"]: it for it in events[1:]}
    results = []
    for name, title in events[0]["checks"]:
        if verdict := verdicts.get(name):
            results.append(CheckResult(title=title, **verdict))
        else:
            results.append(CheckResult(name, title, "unfinished", ending))
            ending = "It was not reached."
    return Report(lesson.name, tuple(results))
