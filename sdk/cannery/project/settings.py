"""What `icp.yaml` says about installing a canister: its settings and its init arguments."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Discriminator, Field, PrivateAttr, Tag, model_validator

from cannery.errors import ProjectError
from cannery.files import read_bytes, read_text, shown
from cannery.project.document import Place
from cannery.project.fields import Bytes, Cycles, FilePath, Seconds, Section

Word = TypeVar("Word")
Fields = TypeVar("Fields")

# Picks the arm by shape, so that an error speaks of the form that was meant.
TextOr = Annotated[
    Annotated[Word, Tag("text")] | Annotated[Fields, Tag("fields")],
    Discriminator(lambda value: "fields" if isinstance(value, dict | Section) else "text"),
]


class AllowedViewers(Section):
    allowed_viewers: list[str]


Visibility = TextOr[Literal["controllers", "public"], AllowedViewers]
VISIBILITIES = "log_visibility", "snapshot_visibility", "status_visibility"


class FromFile(Section):
    path: FilePath


class Settings(Section):
    """Amounts are in bytes, cycles and seconds. `None` leaves a setting as it is."""

    controllers: list[str] | None = None  # principals, or names of the project's canisters
    compute_allocation: Annotated[int, Field(ge=0, le=100)] | None = None
    memory_allocation: Bytes | None = None
    freezing_threshold: Seconds | None = None
    reserved_cycles_limit: Cycles | None = None
    wasm_memory_limit: Bytes | None = None
    wasm_memory_threshold: Bytes | None = None
    log_memory_limit: Bytes | None = None
    log_visibility: Visibility | None = None
    snapshot_visibility: Visibility | None = None
    status_visibility: Visibility | None = None
    environment_variables: dict[str, TextOr[str, FromFile]] | None = None

    @property
    def viewers(self) -> dict[str, list[str]]:
        """By setting, for those that list any."""
        found = {name: getattr(self, name) for name in VISIBILITIES}
        return {
            key: it.allowed_viewers for key, it in found.items() if isinstance(it, AllowedViewers)
        }

    def renamed(self, names: Mapping[str, str]) -> Self:
        """With other names for the canisters among its controllers and viewers."""
        changes: dict[str, object] = {
            key: AllowedViewers(allowed_viewers=[names.get(it, it) for it in viewers])
            for key, viewers in self.viewers.items()
        }
        if self.controllers:
            changes["controllers"] = [names.get(it, it) for it in self.controllers]
        return self.model_copy(update=changes)

    def read_environment_variables(self) -> dict[str, str]:
        """The variables, with each file's text, stripped, in place of its path."""
        return {
            name: value if isinstance(value, str) else read_text(value.path).strip()
            for name, value in (self.environment_variables or {}).items()
        }


class InitArgs(Section):
    value: str | None = None
    path: FilePath | None = None
    format: Literal["candid", "hex", "bin"] = "candid"
    _place: Place = PrivateAttr()

    def model_post_init(self, context: Any, /) -> None:
        self._place = context

    def error(self, message: str) -> ProjectError:
        return self._place.error(f"{shown(self.path)}: {message}" if self.path else message)

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        return {"value": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        self._require_one_of("value", "path")
        if self.value is not None and self.format == "bin":
            raise ValueError("The format 'bin' needs a 'path'. Use 'hex' for a 'value'.")
        if self.value is not None and self.format == "hex" and _from_hex(self.value) is None:
            raise ValueError("The 'value' is not hex.")
        return self

    def read(self) -> str | bytes:
        """The arguments: Candid text, or bytes that are encoded already."""
        if self.path and self.format == "bin":
            return read_bytes(self.path)
        text = read_text(self.path) if self.path else self.value or ""
        if self.format == "candid":
            return text.rstrip()
        encoded = _from_hex(text)
        if encoded is None:
            assert self.path, "a value was checked when it was loaded"
            raise ProjectError(f"{shown(self.path)} is not hex: pairs of digits, and nothing else.")
        return encoded


def _from_hex(text: str) -> bytes | None:
    try:
        return bytes.fromhex("".join(text.split()))
    except ValueError:
        return None
