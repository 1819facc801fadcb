"""Loads `icp.yaml`, and the files that it points to, as a `Project`."""

import glob
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from cannery.errors import UsageError, suggest
from cannery.project.config import Config, Placement
from cannery.project.document import Place, read_yaml
from cannery.project.fields import Name, Section
from cannery.project.local_network import LocalNetwork, read_local_network
from cannery.project.root import MANIFEST, find_root
from cannery.project.settings import InitArgsOrText, Settings
from cannery.project.steps import Build, Recipe, Sync
from cannery.project.wishes import Wishes
from cannery_emulator.plan import Plan


class _Entry(BaseModel):
    """A named item of one of the manifest's lists, which knows where it was written."""

    name: str
    _place: Place

    def model_post_init(self, context: Any, /) -> None:
        self._place = context

    @property
    def place(self) -> Place:
        return self._place


Entry = TypeVar("Entry", bound=_Entry)


class Canister(Section, _Entry):
    name: Name
    build: Build | None = None
    recipe: Recipe | None = None
    sync: Sync | None = None
    settings: Settings = Settings()
    init_args: InitArgsOrText | None = None

    @model_validator(mode="after")
    def _one_way_to_build(self) -> Self:
        self._require_one_of("build", "recipe")
        return self

    @property
    def folder(self) -> Path:
        """Where its build runs, and where its relative paths start."""
        return self.place.file.parent


class _Network(_Entry):
    model_config = ConfigDict(extra="allow")


class _Manifest(Section):
    canisters: list[object] = Field(default_factory=list)
    networks: list[object] = Field(default_factory=list)
    environments: list[object] = Field(default_factory=list)
    dependencies: list[object] = Field(default_factory=list)


@dataclass(frozen=True)
class Project:
    root: Path
    canisters: dict[str, Canister]
    """By name, in the file's order."""
    unsupported: dict[str, Place]
    """What would change a local deploy under `icp`, but is beyond Cannery."""
    placements: dict[str, Placement]
    """Of the canisters that `cannery.toml` mentions."""

    def canister(self, name: str) -> Canister:
        if name not in self.canisters:
            raise UsageError(
                f"The project has no canister named {name!r}. {suggest(name, self.canisters)}"
            )
        return self.canisters[name]

    def select(self, names: Iterable[str] | None) -> list[Canister]:
        """The canisters named, once each, or all of them if none is."""
        return [self.canister(name) for name in dict.fromkeys(names or self.canisters)]

    def check_deployable(self, canister: Canister) -> None:
        """Refuses, by name, whatever a local deploy of `canister` would have to ignore."""
        unsupported = dict(self.unsupported)
        if canister.sync and canister.sync.steps:
            unsupported["sync steps"] = canister.place.at("sync")
        for feature, place in unsupported.items():
            raise place.error(
                f"Cannery does not support {feature}. Remove this, or deploy with `icp`."
            )


def load_project(start: Path | None = None) -> Project:
    """The project that `start`, or the working folder, is in."""
    root = find_root(start)
    manifest, top = _read_manifest(root)
    canisters = _entries(manifest.canisters, top.at("canisters"), Canister, "canister.yaml")

    unsupported = {}
    if manifest.dependencies:
        unsupported["dependencies on other projects"] = top.at("dependencies")
    config, network = Config(root), _local_network(manifest, top)
    unsupported.update(network.unsupported)
    listed = _entries(manifest.environments, top.at("environments"), _Entry, "environment.yaml")
    if local := listed.get("local"):
        unsupported["redefining the local environment"] = local.place
    placements = config.placements(canisters, config.subnets or network.subnets or Plan().subnets)
    return Project(root, canisters, unsupported, placements)


def load_wishes(root: Path) -> Wishes:
    """Leaves the canisters unread, so that a slip in one does not keep the network down."""
    config = Config(root)
    if (subnets := config.subnets) is None:
        subnets, refusal, _ = _local_network(*_read_manifest(root))
        if refusal:
            raise refusal
    return Wishes(subnets, config.network.profile, config.network.timing, config.network.replicas)


def _read_manifest(root: Path) -> tuple[_Manifest, Place]:
    value, top = read_yaml(root / MANIFEST)
    return top.check(value, _Manifest), top


def _local_network(manifest: _Manifest, top: Place) -> LocalNetwork:
    local = _entries(manifest.networks, top.at("networks"), _Network, "network.yaml").get("local")
    return read_local_network(local.model_dump(), local.place) if local else LocalNetwork()


def _entries(
    items: list[object], place: Place, model: type[Entry], file_name: str
) -> dict[str, Entry]:
    """A list whose items are written in place, or in files that a path or a glob names."""
    entries: dict[str, Entry] = {}
    for index, item in enumerate(items):
        sources = [(item, place.at(index))]
        if isinstance(item, str):
            sources = [read_yaml(file) for file in _files(item, place.at(index), file_name)]
        for value, source in sources:
            entry = source.check(value, model)
            if entry.name in entries:
                raise source.at("name").error(f"The name {entry.name!r} is used twice.")
            entries[entry.name] = entry
    return entries


def _files(pattern: str, place: Place, file_name: str) -> Iterator[Path]:
    folder = place.file.parent
    is_glob = glob.escape(pattern) != pattern
    # `Path.glob` refuses absolute patterns.
    matches = glob.glob(pattern, root_dir=folder, recursive=True) if is_glob else [pattern]  # noqa: PTH207
    paths = (folder / match for match in sorted(matches))
    for file in dict.fromkeys(path / file_name if path.is_dir() else path for path in paths):
        if file.is_file() and (file.name == file_name or not is_glob):
            yield file
        elif not is_glob:
            raise place.error(f"There is no {file_name} at {pattern!r}.")
