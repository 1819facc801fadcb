"""The ways in which `icp.yaml` says how to build a canister: steps, or a recipe."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Discriminator, Field, Tag, model_validator

from cannery.project.fields import FilePath, Name, Section, Sha256, Url

NATIVE_RECIPES = "@dfinity/rust", "@dfinity/motoko", "@dfinity/prebuilt"


def _well_continued(command: str) -> str:
    if re.search(r"(?<!\\)\\[ \t]+\n", command):
        raise ValueError("A space follows the `\\` at the end of a line, which undoes it.")
    return command


Command = Annotated[str, AfterValidator(_well_continued)]


class ScriptStep(Section):
    type: Literal["script"]
    command: Command | None = None
    commands: list[Command] | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        self._require_one_of("command", "commands")
        return self

    @property
    def lines(self) -> list[str]:
        return [self.command] if self.command else self.commands or []


class PrebuiltStep(Section):
    type: Literal["pre-built"]
    path: FilePath | None = None
    url: Url | None = None
    sha256: Sha256 | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        self._require_one_of("path", "url")
        return self


class Build(Section):
    steps: list[Annotated[ScriptStep | PrebuiltStep, Field(discriminator="type")]]


class PluginStep(BaseModel):
    """Cannery runs none, so its fields go unchecked."""

    type: Literal["plugin"]


class Sync(Section):
    """What runs after a deploy."""

    steps: list[Annotated[ScriptStep | PluginStep, Field(discriminator="type")]]


class Metadata(Section):
    name: str
    value: str


class Finish(Section):
    """What every recipe can do to the module that it has made."""

    shrink: bool = False
    compress: bool = False
    metadata: list[Metadata] = Field(default_factory=list)


class RustConfiguration(Finish):
    package: Name | None = None
    candid: FilePath | None = None
    locked: bool = False


class MotokoConfiguration(Finish):
    main: FilePath | None = None
    args: str = ""
    candid: FilePath | None = None


class PrebuiltConfiguration(Finish):
    path: FilePath
    sha256: Sha256 | None = None


class _Recipe(Section):
    type: str
    sha256: str | None = None  # of the recipe's template, which Cannery does not fetch


class RustRecipe(_Recipe):
    configuration: RustConfiguration = RustConfiguration()


class MotokoRecipe(_Recipe):
    configuration: MotokoConfiguration = MotokoConfiguration()


class PrebuiltRecipe(_Recipe):
    configuration: PrebuiltConfiguration


class OtherRecipe(_Recipe):
    """A recipe that Cannery cannot run. It loads, so that the project's other canisters build."""

    configuration: dict[str, object] = Field(default_factory=dict)


def _recipe_kind(recipe: object) -> str:
    name = recipe.get("type") if isinstance(recipe, dict) else None
    any_version = (it for it in NATIVE_RECIPES if f"{name}@".startswith(f"{it}@"))
    return next(any_version, "other")


Recipe = Annotated[
    Annotated[RustRecipe, Tag("@dfinity/rust")]
    | Annotated[MotokoRecipe, Tag("@dfinity/motoko")]
    | Annotated[PrebuiltRecipe, Tag("@dfinity/prebuilt")]
    | Annotated[OtherRecipe, Tag("other")],
    Discriminator(_recipe_kind),
]
