"""From settings as `icp.yaml` writes them to settings as the management canister takes them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from cannery.project.model import Canister, Project
from cannery.project.settings import VISIBILITIES, Settings
from cannery_emulator.values import Principal

# As under `icp`, a canister finds the project's others in its environment variables.
_BINDING = "PUBLIC_CANISTER_ID:"
_VARIABLES = "environment_variables"
_MAX_VARIABLES = 32


def named_principals(settings: Settings) -> list[str]:
    """Each is a principal or a canister's name."""
    viewers = (it for listed in settings.viewers.values() for it in listed)
    return [*(settings.controllers or ()), *viewers]


def to_candid(settings: Settings, resolve: Callable[[str], Principal]) -> dict[str, Any]:
    """Only those that are set."""
    wanted = {name: value for name, value in settings if value is not None}
    if settings.controllers is not None:
        wanted["controllers"] = sorted(set(map(resolve, settings.controllers)))
    wanted |= {key: {it: None} for key in VISIBILITIES if isinstance(it := wanted.get(key), str)}
    for key, viewers in settings.viewers.items():
        wanted[key] = {"allowed_viewers": sorted(set(map(resolve, viewers)))}
    if settings.environment_variables is not None:
        wanted["environment_variables"] = variable_list(settings.read_environment_variables())
    return wanted


def variable_list(variables: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in sorted(variables.items())]


@dataclass(frozen=True)
class Configurer:
    """Works out the settings that a deploy gives a canister."""

    project: Project
    ids: Mapping[str, Principal]
    deployer: Principal
    note: Callable[[str], None] = lambda _: None

    def changes(self, canister: Canister, status: Mapping[str, Any] | None) -> dict[str, Any]:
        """Those that it does not have yet. One that is still to be created has no `status`."""
        settings, current = canister.settings, status["settings"] if status else {}
        if canister.dfx and status and status["module_hash"]:
            settings = Settings()  # those of `dfx.json` are only the first values
        wanted = to_candid(settings, self._resolve)
        if "controllers" in wanted:  # or this would be the last deploy
            wanted["controllers"] = sorted({*wanted["controllers"], self.deployer})
        kept = [it for it in current.get(_VARIABLES, ()) if not it["name"].startswith(_BINDING)]
        wanted[_VARIABLES] = self._variables(canister, wanted.get(_VARIABLES, kept))
        return {
            key: it for key, it in wanted.items() if _unordered(it) != _unordered(current.get(key))
        }

    def _resolve(self, name: str) -> Principal:
        if name in self.ids:
            return self.ids[name]
        # Only in a rehearsal can a canister that the settings name be missing.
        return Principal.named(name) if name in self.project.canisters else Principal(name)

    def _variables(self, canister: Canister, listed: list[dict[str, str]]) -> list[dict[str, str]]:
        own, ids = {it["name"]: it["value"] for it in listed}, {**self.ids, **self.project.remote}
        bound = {
            f"{_BINDING}{alias}": str(ids[it])
            for alias, it in canister.bindings.items()
            if it in ids
        }
        if len(own | bound) > _MAX_VARIABLES:
            self.note(f"{canister.name} has no room for the {_BINDING}* variables, and gets none.")
            return variable_list(own)
        return variable_list(own | bound)


def _unordered(value: object) -> object:
    """Every list among the settings is a set."""
    if isinstance(value, dict):
        return frozenset((key, _unordered(item)) for key, item in value.items())
    return frozenset(map(_unordered, value)) if isinstance(value, list) else value
