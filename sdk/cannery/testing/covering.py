"""The plugin's hooks for `--cannery-coverage`."""

import os
from pathlib import Path
from typing import Any

import pytest

from cannery.coverage.measure import Coverage, include
from cannery.coverage.report import Report
from cannery.errors import ProjectError
from cannery.files import shown
from cannery.project.root import find_root
from cannery.testing.builds import FOLDER_VARIABLE, built_for_coverage

_KEY = "cannery_coverage"


class CoverageHooks:
    """Under xdist each worker hands its tally to the controller, which alone reports."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        try:
            root = find_root(config.invocation_params.dir)
        except ProjectError:
            root = config.rootpath
        given = config.getoption("cannery_lcov")
        self._lcov = config.invocation_params.dir / given if given else root / "lcov.info"
        self._minimum: float | None = config.getoption("cannery_min_coverage")
        self._coverage = Coverage(root).__enter__()
        config.add_cleanup(self._coverage.__exit__)
        self.builds = {Path(folder)} if (folder := os.environ.get(FOLDER_VARIABLE)) else set()
        self._report = Report({})
        self._problems: list[str] = []
        self._is_saved = False

    def results(self) -> dict[str, Any]:
        return {**self._report.to_json(), "lcov": str(self._lcov) if self._is_saved else None}

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if tally := getattr(node, "workeroutput", {}).get(_KEY):
            self._coverage._tally.add(tally)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for folder in self.builds:  # so that a canister which no test deploys counts as well
            for module in built_for_coverage(folder):
                include(module.read_bytes())
        self._report = self._coverage.report()
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            output[_KEY] = self._coverage._tally.plain()
            return
        if self._config.getoption("collectonly"):
            return
        try:
            self._report.save(self._lcov)
            self._is_saved = True
        except OSError as error:
            self._problems.append(f"Cannot write {shown(self._lcov)}: {error.strerror}.")
        if self._minimum and self._report.percent < self._minimum:
            self._problems.append(f"Less than {self._minimum:g}% of the lines ran.")
        if self._problems and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.section("Coverage")
        terminalreporter.line(str(self._report))
        if self._is_saved:
            caveat = "Canisters were built for coverage, so their instructions and cycles differ."
            terminalreporter.line(f"Wrote {shown(self._lcov)}. {caveat}")
        for problem in self._problems:
            terminalreporter.line(problem, red=True)
