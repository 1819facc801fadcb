"""A project, deployed in this process by the code that `cannery deploy` runs."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from cannery.errors import UsageError, suggest
from cannery.network.handle import Canister
from cannery.project.deploy import Options, deploy
from cannery.project.stage import InProcess
from cannery.testing.builds import Builds
from cannery.testing.sandbox import DEPLOYER, Sandbox


class UnknownCanister(UsageError, AttributeError):
    """An `AttributeError` too, so that `hasattr` works."""


class Canisters:
    """A project's handles, as `canisters.ledger` or `canisters["my-app"]`. Iterating gives names.

    It has no attribute of its own, so a canister can be called `items` or `keys`.
    """

    __module__ = "cannery.testing"
    __slots__ = "__dict__", "__left_out"

    def __init__(self, handles: Mapping[str, Canister], left_out: Mapping[str, str]) -> None:
        vars(self).update(handles)
        self.__left_out = left_out

    def __getitem__(self, name: str) -> Canister:
        handles: dict[str, Canister] = vars(self)
        if name not in handles:
            advice = suggest(str(name), handles)
            unknown = f"The project has no canister named {name!r}. {advice}"
            raise UnknownCanister(self.__left_out.get(name, unknown))
        return handles[name]

    __getattr__ = __getitem__

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __repr__(self) -> str:
        return f"<Canisters {', '.join(self)}>"


def deploy_project(
    net: Sandbox, builds: Builds, warn: Callable[[str], None] = warnings.warn
) -> Canisters:
    releases, handles = builds.releases(), {}
    for reason in builds.left_out.values():
        warn(reason)
    if scripted := ", ".join(it.name for it in releases if it.canister.has_scripts):
        reason = "a script cannot reach a network in this process"
        warn(f"The sync steps or hooks of {scripted} are not run: {reason}.")
    with TemporaryDirectory(prefix="cannery-test-") as scratch, net.caller(DEPLOYER):
        stage = InProcess(net, DEPLOYER, Path(scratch), warn)
        outcomes = deploy(stage, builds.project, releases, "auto", Options(sync=False))
        for outcome, release in zip(outcomes, releases, strict=True):
            handles[release.name] = net._adopt_release(outcome.id, release)
    return Canisters(handles, builds.left_out)
