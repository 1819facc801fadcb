"""The process that runs checks. It tells of each as it ends, since it may be killed at any time."""

import inspect
import json
import os
import sys
from collections.abc import Generator
from pathlib import Path

import pytest

from cannery.workshop import caps
from cannery.workshop.explain import explain
from cannery.workshop.fixtures import Fixtures
from cannery.workshop.results import Outcome
from cannery_emulator import _native, legible
from cannery_emulator.paths import code_cache_dir

_LONGEST_EXPLANATION = 8_000
_NICENESS = 10  # A class's calls and deploys come first.


class _Reporter:
    def __init__(self, checks: Path, events: Path) -> None:
        self._checks = checks
        self._events = events
        self._verdict: tuple[Outcome, str] | None = None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._tell(broken=legible.text(report.longreprtext))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._tell(checks=[(_name(it), _title(it)) for it in session.items])

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if call.excinfo and not self._verdict:
            self._verdict = explain(call.excinfo.value, self._checks)
        if call.when == "teardown":
            (outcome, text), self._verdict = self._verdict or ("passed", ""), None
            explanation = legible.text(text, _LONGEST_EXPLANATION)
            self._tell(name=_name(item), outcome=outcome, explanation=explanation)
        return (yield)

    def _tell(self, **event: object) -> None:
        with self._events.open("a", encoding="utf-8") as file:
            print(json.dumps(event), file=file)


def _name(item: pytest.Item) -> str:
    return item.nodeid.partition("::")[2]


def _title(item: pytest.Item) -> str:
    plain, bracket, case = item.name.partition("[")
    summary = (inspect.getdoc(getattr(item, "function", None)) or "").partition("\n")[0]
    title = summary or plain.removeprefix("test_").replace("_", " ").capitalize()
    return f"{title} {bracket}{case}".strip()


def main(checks_file: str, canister: str, seconds: str) -> int:
    """The working folder has the modules, and gets the file `events`."""
    checks, scratch = Path(checks_file), Path.cwd()
    caps.cap(int(seconds))
    os.nice(_NICENESS)
    for module in scratch.rglob("*.wasm"):  # which runs none of it, and may still fill the cache
        _native.compile_module(module.read_bytes(), code_cache_dir())
    caps.confine([scratch], [checks.parent])
    # No setting of a project around the course applies. The file is named from its own folder,
    # because pytest would read brackets in the path as a test's parameters.
    (scratch / "pytest.ini").write_text(f"[pytest]\npython_files = {checks.name}\n")
    (scratch / "lesson").symlink_to(checks.parent)
    options = ["-c", "pytest.ini", "--rootdir=.", "--noconftest", "--import-mode=importlib"]
    options += ["-p", "no:cacheprovider", "--strict-markers", "--tb=short", "--color=no"]
    checks = scratch / "lesson" / checks.name
    plugins = [Fixtures(scratch, canister), _Reporter(checks, scratch / "events")]
    return pytest.main([*options, f"lesson/{checks.name}"], plugins)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
