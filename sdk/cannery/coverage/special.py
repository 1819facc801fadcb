"""Builds for coverage, which tell their lines and so cost more than the modules that ship."""

from collections.abc import Iterator
from contextlib import contextmanager

SECTION = "cannery:coverage"
"""The metadata that marks such a module. A Python canister's has a note for each of its files."""

VARIABLE = "CANNERY_COVERAGE_BUILD"
"""Set for the commands of such a build. `cannery compile` obeys it, and nothing that deploys."""

NO_BUDGETS = "Builds for coverage cost more, so budgets cannot be accepted in the same run."

# Optimised code merges and drops lines. Dependencies are not reported, so they can stay quick.
CARGO_OPTIONS = (
    "--profile=cannery-coverage",
    '--config=profile.cannery-coverage.inherits="release"',
    "--config=profile.cannery-coverage.opt-level=0",
    '--config=profile.cannery-coverage.debug="line-tables-only"',
    "--config=profile.cannery-coverage.strip=false",
    '--config=profile.cannery-coverage.lto="off"',
    '--config=profile.cannery-coverage.package."*".opt-level=1',
    '--config=profile.cannery-coverage.package."*".debug=false',
)
# A script chooses its own profile and looks for the module there, so `release` itself is changed.
SCRIPT_VARIABLES = {
    VARIABLE: "1",
    "CARGO_PROFILE_RELEASE_OPT_LEVEL": "0",
    "CARGO_PROFILE_RELEASE_DEBUG": "line-tables-only",
    "CARGO_PROFILE_RELEASE_STRIP": "false",
    "CARGO_PROFILE_RELEASE_LTO": "off",
}

_askers: list[object] = []


def is_wanted() -> bool:
    return bool(_askers)


@contextmanager
def wanted() -> Iterator[None]:
    """All that this process builds meanwhile is built for coverage."""
    _askers.append(None)
    try:
        yield
    finally:
        _askers.pop()
