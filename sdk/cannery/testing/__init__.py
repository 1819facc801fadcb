"""What tests import. The fixtures need no import: pytest finds `plugin` by its entry point."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cannery.coverage.measure import Coverage
    from cannery.testing.budgets.fixture import Budget
    from cannery.testing.expect import rejects
    from cannery.testing.machine import Machine
    from cannery.testing.model import Refused
    from cannery.testing.project import Canisters
    from cannery.testing.rehearsal import Rehearsal, rehearse_upgrade
    from cannery.testing.schedules.explore import Exploration, explore
    from cannery.testing.schedules.story import Counterexample
    from cannery.testing.strategies import arguments, values

__all__ = [
    "Budget",
    "Canisters",
    "Counterexample",
    "Coverage",
    "Exploration",
    "Machine",
    "Refused",
    "Rehearsal",
    "arguments",
    "explore",
    "rehearse_upgrade",
    "rejects",
    "values",
]

# Every run of pytest imports this package, also in projects that have no canisters.
_HOMES = {
    "Budget": ".budgets.fixture",
    "Canisters": ".project",
    "Counterexample": ".schedules.story",
    "Coverage": "..coverage.measure",
    "Exploration": ".schedules.explore",
    "Machine": ".machine",
    "Refused": ".model",
    "Rehearsal": ".rehearsal",
    "arguments": ".strategies",
    "explore": ".schedules.explore",
    "rehearse_upgrade": ".rehearsal",
    "rejects": ".expect",
    "values": ".strategies",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)

    def __dir__():
        return __all__
