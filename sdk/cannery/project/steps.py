"""The ways in which `icp.yaml` says how to build a canister: steps, or a recipe."""

from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from cannery.project.fields import FilePath, Name, Section, Sha256, Url

RUST_RECIPE = "@dfinity/rust"


class ScriptStep(Section):
    type: Literal["script"]
    command: str | None = None
    commands: list[str] | None = None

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


class Sync(Section):
    """What `icp` runs after a deploy. Cannery runs none of it, so the steps go unchecked."""

    steps: list[object]


class Metadata(Section):
    name: str
    value: str


class RustConfiguration(Section):
    package: Name | None = None
    candid: FilePath | None = None
    locked: bool = False
    shrink: bool = False
    compress: bool = False
    metadata: list[Metadata] = Field(default_factory=list)


class RustRecipe(Section):
    type: str
    sha256: str | None = None  # of the recipe's template, which Cannery does not fetch
    configuration: RustConfiguration = RustConfiguration()


class OtherRecipe(Section):
    """A recipe that Cannery cannot run. It loads, so that the project's other canisters build."""

    type: str
    sha256: str | None = None
    configuration: dict[str, object] = Field(default_factory=dict)


def _recipe_kind(recipe: object) -> str:
    name = recipe.get("type") if isinstance(recipe, dict) else None
    is_rust = isinstance(name, str) and f"{name}@".startswith(f"{RUST_RECIPE}@")  # any version
    return "rust" if is_rust else "other"


Recipe = Annotated[
    Annotated[RustRecipe, Tag("rust")] | Annotated[OtherRecipe, Tag("other")],
    Discriminator(_recipe_kind),
]
