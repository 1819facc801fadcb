"""The pytest plugin. Until a test asks for one of its fixtures, it imports and does nothing."""

import os
import random
from argparse import ArgumentTypeError
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from cannery.testing.budgets.hooks import BudgetHooks
from cannery.testing.session import Session

if TYPE_CHECKING:
    from cannery import Network, Principal
    from cannery.testing.budgets.fixture import Budget
    from cannery.testing.builds import Builds
    from cannery.testing.covering import CoverageHooks
    from cannery.testing.project import Canisters

_SESSION = pytest.StashKey[Session]()
_BUDGETS = pytest.StashKey[BudgetHooks]()
_COVERAGE: "pytest.StashKey[CoverageHooks]" = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cannery")
    group.addoption(
        "--cannery-seed",
        type=_seed,
        default=0,
        metavar="N",
        help="Seeds the network and the examples of tests that use it. A number, or 'random'.",
    )
    group.addoption(
        "--cannery-accept-budgets",
        action="store_true",
        help="Records what flows cost in budgets.toml, in place of judging them.",
    )
    group.addoption(
        "--cannery-coverage",
        action="store_true",
        help="Builds canisters for coverage, and reports which of their lines ran.",
    )
    group.addoption(
        "--cannery-lcov", metavar="FILE", help="Measures coverage into FILE, not lcov.info."
    )
    group.addoption(
        "--cannery-min-coverage",
        type=_percent,
        metavar="PERCENT",
        help="Measures coverage, and fails the run if fewer of the lines ran.",
    )
    group.addoption(
        "--cannery-json", metavar="FILE", help="Writes the budgets and the coverage there as JSON."
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "cannery(**options): `Network` options for `net`.")
    config.stash[_SESSION] = session = Session(config.getoption("cannery_seed"))
    config.pluginmanager.register(session, "cannery-session")
    config.stash[_BUDGETS] = BudgetHooks(config)
    config.pluginmanager.register(config.stash[_BUDGETS], "cannery-budgets")
    options = config.option
    if options.cannery_coverage or options.cannery_lcov or options.cannery_min_coverage is not None:
        from cannery.coverage.special import NO_BUDGETS
        from cannery.testing import covering

        if options.cannery_accept_budgets:
            raise pytest.UsageError(NO_BUDGETS)
        config.stash[_COVERAGE] = covering.CoverageHooks(config)
        config.pluginmanager.register(config.stash[_COVERAGE], "cannery-coverage")


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    config = session.config
    if (path := config.getoption("cannery_json")) and not hasattr(config, "workerinput"):
        import json

        from cannery.files import write_atomically

        coverage = config.stash.get(_COVERAGE, None)
        found = {
            "budgets": config.stash[_BUDGETS].results(),
            "coverage": coverage and coverage.results(),
        }
        try:
            write_atomically(config.invocation_params.dir / path, json.dumps(found).encode())
        except OSError as error:
            pytest.exit(f"Cannot write {path}: {error.strerror}.", pytest.ExitCode.USAGE_ERROR)


@pytest.fixture(scope="session")
def net(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator["Network"]:
    """A network in this process. Each test and each Hypothesis example is rolled back."""
    from cannery.testing.sandbox import Sandbox

    session = pytestconfig.stash[_SESSION]
    builds = cache(partial(_builds, pytestconfig, tmp_path_factory, session.folder))
    session.net = Sandbox(builds, **session.options)
    with session.net:
        yield session.net
    session.net = session.isolation = None


@pytest.fixture(scope="session")
def canisters(net: "Network") -> "Canisters":
    """The project's canisters by name, deployed on `net` as by `cannery deploy`."""
    from cannery.errors import CanneryError
    from cannery.testing.project import deploy_project
    from cannery.testing.sandbox import Sandbox

    if not isinstance(net, Sandbox):
        problem = "`canisters` needs Cannery's own `net`, which another fixture has replaced."
        pytest.fail(f"{problem} Give it options with `pytest.mark.cannery`.", pytrace=False)
    try:
        return deploy_project(net, net._builds())
    except CanneryError as error:
        from cannery_emulator.legible import printable

        problem = printable(str(error))
    pytest.fail(problem, pytrace=False)  # A traceback would show only Cannery's own code.


@pytest.fixture
def budget(request: pytest.FixtureRequest, net: "Network") -> "Budget":
    """`with budget("name"):` fails the test if the block costs more than budgets.toml allows."""
    return request.config.stash[_BUDGETS].begin(request.node, net)


@pytest.fixture(scope="session")
def alice() -> "Principal":
    """A user: `Principal.named("alice")`."""
    return _user("alice")


@pytest.fixture(scope="session")
def bob() -> "Principal":
    """A user: `Principal.named("bob")`."""
    return _user("bob")


@pytest.fixture(scope="session")
def carol() -> "Principal":
    """A user: `Principal.named("carol")`."""
    return _user("carol")


def _user(name: str) -> "Principal":
    from cannery import Principal

    return Principal.named(name)


def _seed(text: str) -> int:
    if text == "random":
        return random.SystemRandom().getrandbits(32)
    if not (text.isdecimal() and int(text) < 2**256):
        raise ArgumentTypeError(f"a seed is a whole number or 'random', not {text!r}")
    return int(text)


def _percent(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (percent := float(text.removesuffix("%"))) <= 100:
            return percent
    raise ArgumentTypeError(f"a percentage is from 0 to 100, not {text!r}")


def _builds(config: pytest.Config, temporary: pytest.TempPathFactory, start: Path) -> "Builds":
    from cannery.project.manifest import load_project
    from cannery.testing.builds import FOLDER_VARIABLE, Builds

    folder = temporary.getbasetemp()
    if hasattr(config, "workerinput"):  # xdist gives each worker a folder inside the run's own
        folder = folder.parent
    folder = Path(os.environ.get(FOLDER_VARIABLE) or folder / "cannery")
    if coverage := config.stash.get(_COVERAGE, None):
        coverage.builds.add(folder)
    return Builds(load_project(start), folder)
