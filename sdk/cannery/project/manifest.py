"""Loads `icp.yaml`, and the files that it points to, as a `Project`."""

import glob
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, Field, model_validator

from cannery.errors import UsageError, suggest
from cannery.project.document import Place, read_yaml
from cannery.project.fields import Name, Section
from cannery.project.root import MANIFEST, find_root
from cannery.project.settings import InitArgsOrText, Settings
from cannery.project.steps import Build, Recipe, Sync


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
    value, top = read_yaml(root / MANIFEST)
    manifest = top.check(value, _Manifest)
    canisters = _entries(manifest.canisters, top.at("canisters"), Canister, "canister.yaml")

    unsupported = {}
    if manifest.dependencies:
        unsupported["dependencies on other projects"] = top.at("dependencies")
    for kind, items in (("network", manifest.networks), ("environment", manifest.environments)):
        if local := _entries(items, top.at(f"{kind}s"), _Entry, f"{kind}.yaml").get("local"):
            unsupported[f"redefining the local {kind}"] = local.place
    return Project(root, canisters, unsupported)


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
