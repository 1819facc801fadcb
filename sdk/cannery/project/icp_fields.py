"""The entries of `icp.yaml`'s lists, and how they are found."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import BaseModel, Field, model_validator

from cannery.project.document import Place, read_yaml
from cannery.project.fields import EnvironmentName, Name, Section
from cannery.project.root import LOCAL
from cannery.project.settings import Settings
from cannery.project.steps import Build, Recipe, Sync


class CanisterFields(Section):
    name: Name
    build: Build | None = None
    recipe: Recipe | None = None
    sync: Sync | None = None
    settings: Settings = Settings()
    init_args: object = None
    upgrade_args: object = None

    @model_validator(mode="after")
    def _one_way_to_build(self) -> Self:
        self._require_one_of("build", "recipe")
        return self


# Each is checked once its canister is known, since its paths start at that canister's folder.
Overrides = Annotated[dict[str, object], Field(default_factory=dict)]


class EnvironmentFields(Section):
    name: EnvironmentName
    network: str = LOCAL
    canisters: list[str] | None = None
    settings: Overrides
    init_args: Overrides
    upgrade_args: Overrides


class Dependency(Section):
    name: Name
    path: str
    canisters: list[str] | None = None


class Manifest(Section):
    canisters: list[object] = Field(default_factory=list)
    networks: list[object] = Field(default_factory=list)
    environments: list[object] = Field(default_factory=list)
    dependencies: list[Dependency] = Field(default_factory=list)


class _Named(BaseModel):
    name: Annotated[str, Field(min_length=1)]


class Entry(NamedTuple):
    value: object
    place: Place


def entries(items: list[object], place: Place, file_name: str) -> dict[str, Entry]:
    """By name. Items are written in place, or in files that a path or a glob names."""
    found: dict[str, Entry] = {}
    for index, item in enumerate(items):
        sources = [(item, place.at(index))]
        if isinstance(item, str):
            sources = [read_yaml(file) for file in _files(item, place.at(index), file_name)]
        for value, source in sources:
            if (name := source.check(value, _Named).name) in found:
                raise source.at("name").error(f"The name {name!r} is used twice.")
            found[name] = Entry(value, source)
    return found


def _files(pattern: str, place: Place, file_name: str) -> Iterator[Path]:
    folder = place.folder
    is_glob = glob.escape(pattern) != pattern
    # `Path.glob` refuses absolute patterns.
    matches = glob.glob(pattern, root_dir=folder, recursive=True) if is_glob else [pattern]  # noqa: PTH207
    paths = (folder / match for match in sorted(matches))
    # Only canisters have folders of their own, so other files may have any name.
    wanted = file_name if file_name == "canister.yaml" else "*.y*ml"
    for file in dict.fromkeys(path / file_name if path.is_dir() else path for path in paths):
        if file.is_file() and (file.match(wanted) or not is_glob):
            yield file
        elif not is_glob:
            raise place.error(f"There is no {file_name} at {pattern!r}.")
