"""A project as one of its environments has it, whichever file it was read from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cannery.errors import ProjectError, UsageError, suggest
from cannery.project.config import Placement
from cannery.project.dfx_fields import DfxBuild
from cannery.project.document import Place
from cannery.project.root import artifact
from cannery.project.settings import InitArgs, Settings
from cannery.project.site import Site
from cannery.project.steps import Build, PluginStep, Recipe, Sync
from cannery_emulator.values import Principal


@dataclass(frozen=True)
class Canister:
    name: str
    place: Place
    build: Build | None = None
    recipe: Recipe | None = None
    dfx: DfxBuild | None = None
    """It has one of these three."""
    sync: Sync | None = None
    settings: Settings = field(default_factory=Settings)
    init_args: InitArgs | None = None
    upgrade_args: InitArgs | None = None
    bindings: Mapping[str, str] = field(default_factory=dict)
    """The canisters whose ids it is told, by what it calls them."""
    needs: tuple[str, ...] = ()
    """Those that are built and deployed before it."""

    @property
    def folder(self) -> Path:
        """Where its build runs, and where its relative paths start."""
        return self.place.folder

    @property
    def has_scripts(self) -> bool:
        """Whether a deploy runs any, beside those of its build."""
        hooks = self.dfx and (self.dfx.fields.pre_install or self.dfx.fields.post_install)
        return bool(hooks or (self.sync and self.sync.steps))


@dataclass(frozen=True)
class Project:
    root: Path
    site: Site
    canisters: dict[str, Canister]
    """The environment's, by name, in the file's order."""
    left_out: frozenset[str] = frozenset()
    """The names of those that only other environments have."""
    remote: Mapping[str, Principal] = field(default_factory=dict)
    """Those that someone else has deployed on this network."""
    unsupported: tuple[ProjectError, ...] = ()
    """What would change a deploy to this environment, but is beyond Cannery."""
    placements: Mapping[str, Placement] = field(default_factory=dict)
    """Where canisters go on the local network."""
    scope: Path | None = None
    """The dependency that the working folder is in. Its canisters are then the default."""

    def canister(self, name: str) -> Canister:
        environment = self.site.environment
        if name in self.remote:
            raise UsageError(f"{name} is remote on {environment}, where it is {self.remote[name]}.")
        if name in self.left_out:
            raise UsageError(f"The environment {environment!r} does not list the canister {name}.")
        if name not in self.canisters:
            raise UsageError(
                f"The project has no canister named {name!r}. {suggest(name, self.canisters)}"
            )
        return self.canisters[name]

    def select(self, names: Iterable[str] | None) -> list[Canister]:
        """The canisters named, or all of them if none is: once each, after those they need."""
        chosen: dict[str, Canister] = {}

        def add(canister: Canister, *waiting: str) -> None:
            if canister.name in waiting:
                circle = ", ".join(waiting[waiting.index(canister.name) :])
                raise canister.place.error(f"These depend on each other in a circle: {circle}.")
            for name in canister.needs:
                if name not in chosen and name not in self.remote:
                    add(self.canisters[name], *waiting, canister.name)
            chosen[canister.name] = canister

        for canister in map(self.canister, names) if names else self._in_scope():
            add(canister)
        return list(chosen.values())

    def artifact(self, canister: str) -> Path:
        return artifact(self.root, self.site.environment, canister)

    def interface_file(self, canister: str) -> Path:
        """Under `dfx`, Candid goes beside a module, and need not be in it."""
        return self.artifact(canister).with_suffix(".did")

    def check_deployable(self, canister: Canister, *, sync: bool = True) -> None:
        """Refuses, by name, whatever a deploy of `canister` would have to ignore."""
        for refusal in self.unsupported:
            raise refusal
        for index, step in enumerate(canister.sync.steps if canister.sync and sync else ()):
            if isinstance(step, PluginStep):
                raise canister.place.at("sync", "steps", index).refusal(
                    "sync plugins",
                    "deploy with --no-sync, and on a connected network follow with `icp sync`",
                )

    def _in_scope(self) -> Iterable[Canister]:
        return (
            it
            for it in self.canisters.values()
            if not self.scope or it.folder.resolve().is_relative_to(self.scope)
        )
