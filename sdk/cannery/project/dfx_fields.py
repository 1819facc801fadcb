"""The fields of `dfx.json`. As under `dfx`, a key that they do not know is no error."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from cannery.project.document import Place, nearest
from cannery.project.fields import Cycles, FilePath, Url, amount
from cannery.project.settings import Visibility

_SECONDS = {
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86_400),
    **dict.fromkeys(["w", "week", "weeks"], 604_800),
    **dict.fromkeys(["M", "month", "months"], 2_630_016),
    **dict.fromkeys(["y", "year", "years"], 31_557_600),
}
_BYTES = {"b": 1} | {
    f"{prefix}{ending}": base**power
    for power, prefix in enumerate("kmgt", start=1)
    for ending, base in (("", 1000), ("b", 1000), ("i", 1024), ("ib", 1024))
}


def _duration(value: object) -> int:
    terms = re.findall(r"([0-9]{1,20}) *([^0-9 ]*) *", str(value))
    if not re.fullmatch(r"([0-9]+ *[A-Za-z]+ *)+|[0-9]+", str(value)) or any(
        unit not in _SECONDS for _, unit in terms
    ):
        raise ValueError("Expected seconds, or a time such as '15days 2min'.")
    return sum(int(count) * _SECONDS[unit] for count, unit in terms)


def _commands(value: object) -> object:
    listed = [value] if isinstance(value, str) else value
    return [it for it in listed if it != ""] if isinstance(listed, list) else listed


Bytes = Annotated[int, amount(_BYTES), Field(lt=2**64)]
Commands = Annotated[list[str], BeforeValidator(_commands), Field(default_factory=list)]


class Fields(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, value: object) -> object:
        if not isinstance(value, dict):
            return value
        return {key: item for key, item in value.items() if item is not None}

    def slips(self, place: Place) -> Iterator[str]:
        """The unknown keys that are close to one that is not given. Others may be `dfx`'s own."""
        absent = type(self).model_fields.keys() - self.model_fields_set
        for key, value in self:
            if key in (self.model_extra or ()) and (meant := nearest(key, absent)):
                yield str(place.at(key).error(f"Unknown key, ignored. Did you mean {meant!r}?"))
            for index, item in enumerate(value if isinstance(value, list) else [value]):
                if isinstance(item, Fields):
                    yield from item.slips(place.at(key, index))


class InitialValues(Fields):
    compute_allocation: Annotated[int, Field(ge=0, le=100)] | None = None
    memory_allocation: Bytes | None = None
    freezing_threshold: Annotated[int, BeforeValidator(_duration), Field(lt=2**64)] | None = None
    reserved_cycles_limit: Cycles | None = None
    wasm_memory_limit: Bytes | None = None
    wasm_memory_threshold: Bytes | None = None
    log_memory_limit: Bytes | None = None
    log_visibility: Visibility | None = None


class MetadataSection(Fields):
    name: str
    path: FilePath | None = None
    content: str | None = None
    visibility: Literal["public", "private"] = "public"
    networks: list[str] | None = None


class Remote(Fields):
    id: dict[str, str] = Field(default_factory=dict)
    candid: FilePath | None = None


class CanisterFields(Fields):
    type: str = "motoko"
    main: FilePath | None = None
    args: str = ""
    package: str | None = None
    crate: str | None = None
    candid: str | None = None
    wasm: str | None = None
    build: Commands
    id: str | None = None
    dependencies: list[str] = Field(default_factory=list)
    metadata: list[MetadataSection] = Field(default_factory=list)
    shrink: bool | None = None
    optimize: object = None
    gzip: bool = False
    init_arg: str | None = None
    init_arg_file: str | None = None
    initialization_values: InitialValues = InitialValues()
    pre_install: Commands
    post_install: Commands
    remote: Remote | None = None
    specified_id: str | None = None


class BuildDefaults(Fields):
    packtool: str = ""
    args: str = ""


class _Defaults(Fields):
    build: BuildDefaults = BuildDefaults()


class NetworkFields(Fields):
    providers: Annotated[list[Url], Field(min_length=1)] | None = None
    bind: str | None = None
    playground: object = None


class File(Fields):
    canisters: dict[str, object] = Field(default_factory=dict)
    networks: dict[str, object] = Field(default_factory=dict)
    defaults: _Defaults = _Defaults()
    output_env_file: FilePath | None = None


class DfxBuild(NamedTuple):
    """How a canister of `dfx.json` is built."""

    fields: CanisterFields
    file: File
    remote_candid: dict[str, str]
    """A path or a URL for each remote canister that has one."""
