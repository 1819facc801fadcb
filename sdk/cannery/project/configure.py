"""From settings as `icp.yaml` writes them to settings as the management canister takes them."""

from collections.abc import Callable, Mapping
from typing import Any

from cannery.project.settings import AllowedViewers, Settings
from cannery_emulator.values import Principal


def named_principals(settings: Settings) -> list[str]:
    """Each is a principal or a canister's name."""
    visibility = settings.log_visibility
    viewers = visibility.allowed_viewers if isinstance(visibility, AllowedViewers) else []
    return [*(settings.controllers or ()), *viewers]


def to_candid(settings: Settings, resolve: Callable[[str], Principal]) -> dict[str, Any]:
    """Only those that are set."""
    wanted = {name: value for name, value in settings if value is not None}
    if settings.controllers is not None:
        wanted["controllers"] = sorted(set(map(resolve, settings.controllers)))
    match settings.log_visibility:
        case AllowedViewers(allowed_viewers=viewers):
            wanted["log_visibility"] = {"allowed_viewers": sorted(set(map(resolve, viewers)))}
        case str(word):
            wanted["log_visibility"] = {word: None}
    if settings.environment_variables is not None:
        wanted["environment_variables"] = variable_list(settings.read_environment_variables())
    return wanted


def variable_list(variables: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in sorted(variables.items())]


def changes(wanted: Mapping[str, Any], current: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `wanted` that the canister does not have yet."""
    return {name: it for name, it in wanted.items() if _unordered(it) != _unordered(current[name])}


def _unordered(value: object) -> object:
    """Every list among the settings is a set."""
    if isinstance(value, dict):
        return frozenset((key, _unordered(item)) for key, item in value.items())
    return frozenset(map(_unordered, value)) if isinstance(value, list) else value
