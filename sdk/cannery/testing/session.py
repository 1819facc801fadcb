"""The plugin's hooks around fixtures, tests and reports."""

import re
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from cannery.testing.isolation import Isolation

if TYPE_CHECKING:
    from cannery.testing.sandbox import Sandbox

_INNER = re.compile(r"contextlib|cannery(_emulator)?(\..*)?")


class Session:
    """One run of pytest. It has one network at a time, made by the `net` fixture."""

    def __init__(self, seed: int) -> None:
        self.net: Sandbox | None = None
        self.isolation: Isolation | None = None
        self._seed = seed
        self._item: pytest.Item | None = None
        self._made_for: object = None

    @property
    def folder(self) -> Path:
        """The current test's."""
        assert self._item
        return self._item.path.parent

    @property
    def options(self) -> dict[str, Any]:
        """The current test's, for `Network`. The marker nearest to the test wins."""
        assert self._item
        options = {"seed": self._seed}
        for marker in reversed(list(self._item.iter_markers("cannery"))):
            if marker.args:
                pytest.fail("`pytest.mark.cannery` takes its options by name.", pytrace=False)
            options |= marker.kwargs
        return options

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        self._item = item
        fixtures = getattr(item, "fixturenames", ())
        if self.isolation and "net" in fixtures and self._made_for != self._needs():
            self.isolation.close()
        if self.isolation:
            self.isolation.enter(fixtures)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        __tracebackhide__ = True
        isolation = self.isolation
        if isolation and fixturedef.scope != "function" and isolation.is_used_by(fixturedef):
            with isolation.layer(fixturedef, request):
                return (yield)
        if fixturedef.func.__module__ != "cannery.testing.plugin" or fixturedef.argname != "net":
            return (yield)
        try:
            value = yield
        except BaseException:  # Pytest would keep the error for tests with other options too.
            assert self._item
            self._item.addfinalizer(lambda: fixturedef.finish(request))  # type: ignore[arg-type]
            raise
        assert self.net
        self.isolation, self._made_for = Isolation(self.net, fixturedef, request), self._needs()
        return value

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        test = getattr(item, "function", None)
        if not (self.net and self._serves(item) and _is_hypothesis_test(test)):
            return (yield)
        if not item.config.getoption("hypothesis_seed", None):
            _seed_examples(test, self._seed)
        with isolated_examples(self.net, test):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if call.excinfo and self._serves(item):
            _hide_own_frames(call.excinfo)
        report = yield
        if report.failed and call.excinfo and self.net and self._serves(item):
            from cannery.testing.report import describe_network
            from cannery_emulator.legible import printable

            scene = describe_network(self.net._scene_of(call.excinfo.value))
            text = f"Seed {self._seed}. Repeat with --cannery-seed={self._seed}.\n{scene}"
            report.sections.append(("Cannery", printable(text.rstrip())))
        return report

    def _serves(self, item: pytest.Item) -> bool:
        """Not if the test's `net` is another fixture of that name."""
        if not isinstance(item, pytest.Function) or "net" not in item.fixturenames:
            return False
        return item.funcargs.get("net", self.net) is self.net

    def _needs(self) -> object:
        """Tests share a network for as long as this is the same."""
        from cannery.project.root import manifest_of

        folders = self.folder, *self.folder.parents
        return next((it for it in folders if manifest_of(it).is_file()), None), self.options


@contextmanager
def isolated_examples(net: "Sandbox", test: Any) -> Iterator[None]:
    """Each example of a `@given` test starts from the present state.

    It is restored before an example, not after, so that a report or a debugger sees the failure.
    """
    body, start = test.hypothesis.inner_test, net._save()

    @wraps(body)
    def example(*arguments: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        net._restore(start)
        return body(*arguments, **named)

    test.hypothesis.inner_test = example  # Hypothesis's documented seam for plugins
    try:
        yield
    finally:
        test.hypothesis.inner_test = body


def _hide_own_frames(failure: pytest.ExceptionInfo[BaseException]) -> None:
    """A reject or a slip is explained by its message, and not by Cannery's own code."""
    from cannery.errors import CanneryError

    if isinstance(failure.value, CanneryError):
        for entry in failure.traceback:
            if _INNER.fullmatch(entry.frame.f_globals.get("__name__", "")):
                entry.frame.f_locals["__tracebackhide__"] = True


def _is_hypothesis_test(test: Any) -> bool:
    hypothesis = sys.modules.get("hypothesis")
    return bool(hypothesis and hypothesis.is_hypothesis_test(test) and hasattr(test, "hypothesis"))


def _seed_examples(test: Any, seed: int) -> None:
    """A test's own `@seed` wins. Hypothesis has no public way to ask for it."""
    if getattr(test, "_hypothesis_internal_use_seed", None) is None:
        sys.modules["hypothesis"].seed(seed)(test)
