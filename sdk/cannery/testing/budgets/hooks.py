"""The plugin's hooks for budgets. They import nothing more until a test asks for `budget`."""

import os
from collections.abc import Generator
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from cannery.network.local import Network
    from cannery.testing.budgets.books import Books
    from cannery.testing.budgets.file import Budgets
    from cannery.testing.budgets.fixture import Budget

FILE = "budgets.toml"

_KEY = "cannery_budgets"
_BUDGET = pytest.StashKey["Budget"]()


class BudgetHooks:
    """Under xdist each worker judges its own tests, and only the controller writes."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._is_accepting: bool = config.getoption("cannery_accept_budgets")
        self._is_used = self._is_accepting
        self._collected: list[pytest.Item] = []
        self._whole_files: dict[Path, bool] = {}
        self._is_all_collected = False
        self._passed: list[pytest.Item] = []
        self._file_for = cache(self._find_file)
        self._read = cache(_read)

    @cached_property
    def _books(self) -> "Books":
        from cannery.testing.budgets.books import Books

        return Books()

    def results(self) -> list[dict[str, Any]]:
        return self._books.plain()["flows"] if self._is_used else []

    def begin(self, item: pytest.Item, net: "Network") -> "Budget":
        from cannery.testing.budgets.fixture import Budget

        self._is_used = True
        path, test = self._place_of(item)
        if isinstance(budgets := self._read(path), str):
            pytest.fail(budgets, pytrace=False)
        item.stash[_BUDGET] = Budget(net, budgets, test)
        return item.stash[_BUDGET]

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.File) or not report.passed:
            was_whole = self._whole_files.get(collector.path, True)
            self._whole_files[collector.path] = was_whole and report.passed
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.append(item)

    def pytest_collection_modifyitems(self) -> None:
        self._is_all_collected = True  # It is not called if collecting is cut short.

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        yield
        self._passed.append(item)
        if budget := item.stash.get(_BUDGET, None):
            self._judge(item, budget)

    def _judge(self, item: pytest.Item, budget: "Budget") -> None:
        from cannery.testing.budgets.books import ADVICE
        from cannery.testing.budgets.verdicts import differences

        budget._is_over = True
        self._books.unjudged += len(budget._unjudged)
        for flow in budget._flows:
            self._books.enter(self._place_of(item)[0], flow)
        faults = [
            f"{it.name!r} is over its budget by more than {it.tolerance_percent}%."
            if it.budget
            else f"{it.name!r} has no budget yet."
            for it in budget._flows
            if it.verdict in ("over", "new")
        ]
        if faults and not self._is_accepting:
            table = differences(budget._flows, with_tests=False)
            pytest.fail(f"{' '.join(faults)}\n\n{table}\n\n{ADVICE} these.", pytrace=False)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if found := getattr(node, "workeroutput", {}).get(_KEY):
            self._is_used = True
            self._books.add(found)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._is_used:
            return
        if self._is_all_collected:
            self._find_gone()
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            output[_KEY] = self._books.plain()
        elif self._is_accepting:
            self._books.accept()
            if self._books.problems and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._is_used and (parts := list(self._books.summary(is_accepted=self._is_accepting))):
            from cannery_emulator.legible import printable

            terminalreporter.section("Budgets")
            terminalreporter.line(printable("\n".join(parts)))

    def _find_gone(self) -> None:
        """Only on evidence: a test that was left out, was skipped or failed keeps its budgets."""
        from cannery.testing.budgets.verdicts import Flow

        collected = set(map(self._place_of, self._collected))
        passed = {self._place_of(it): it.stash.get(_BUDGET, None) for it in self._passed}
        # These two have pytest collect only a part of a file.
        is_picky = self._config.getoption("lf", False) or "::" in "".join(self._config.args)
        for path in {self._file_for(it.parent) for it in self._whole_files}:
            if isinstance(budgets := self._read(path), str):
                self._books.problems.add(budgets)
                continue
            for test, flows in budgets.tests.items():
                source, names = path.parent / test.partition("::")[0], set(flows)
                if (path, test) in passed:
                    names -= budget._names if (budget := passed[path, test]) else set()
                elif (path, test) in collected or (
                    os.path.lexists(source) and (is_picky or not self._whole_files.get(source))
                ):
                    continue
                for name in names:
                    gone = Flow(test, name, flows[name], None, budgets.tolerance_percent)
                    self._books.enter(path, gone)

    def _place_of(self, item: pytest.Item) -> tuple[Path, str]:
        """Its file of budgets, and its name there. Unlike its id, that is the same in any run."""
        path = self._file_for(item.path.parent)
        nodes = (it for it in item.listchain() if isinstance(it, pytest.Class | pytest.Item))
        name = "::".join(
            [item.path.relative_to(path.parent).as_posix(), *(it.name for it in nodes)]
        )
        return path, name

    def _find_file(self, folder: Path) -> Path:
        from cannery.project.root import manifest_of

        homes = (
            it
            for it in (folder, *folder.parents)
            if (it / FILE).exists() or manifest_of(it).is_file() or it == self._config.rootpath
        )
        return next(homes, folder) / FILE


def _read(path: Path) -> "Budgets | str":
    """Or what is wrong with it."""
    from cannery.errors import ProjectError
    from cannery.testing.budgets import file
    from cannery_emulator.legible import printable

    try:
        return file.read(path)
    except ProjectError as error:
        return printable(str(error))
