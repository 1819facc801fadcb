"""What the models of `icp.yaml` are made of: their base, and the kinds of value they hold."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from cannery.project.document import Place
from cannery.project.root import ENVIRONMENT_NAME


class Section(BaseModel):
    """A mapping with known keys. A key with no value counts as absent."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: object) -> object:
        if not isinstance(value, dict):
            return value
        # Checked first, because a misspelt key also shows up as a missing one.
        known = [it.alias or name for name, it in cls.model_fields.items()]
        for key in value:
            if key not in known:
                details = {"key": str(key), "known": known}
                raise PydanticCustomError("unknown_key", "Unknown key", details)
        return {key: item for key, item in value.items() if item is not None}

    def _require_one_of(self, first: str, second: str) -> None:
        if (getattr(self, first) is None) == (getattr(self, second) is None):
            first, second = (type(self).model_fields[it].alias or it for it in (first, second))
            raise ValueError(f"Give exactly one of {first!r} and {second!r}.")


def _beside_its_file(path: Path, info: ValidationInfo) -> Path:
    assert isinstance(info.context, Place)
    return info.context.folder / path


def _matching(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"Expected {expected}, not {text!r}.")
        return text

    return AfterValidator(check)


def amount(units: dict[str, int]) -> BeforeValidator:
    def parse(value: object) -> int:
        text = str(value).replace("_", "").strip().lower() if isinstance(value, str | int) else ""
        parts = re.fullmatch(r"([0-9]{1,40}(?:\.[0-9]{1,40})?) *([a-z]*)", text)
        if parts and (factor := units.get(parts[2]) if parts[2] else 1):
            total = Fraction(parts[1]) * factor
            if total.denominator == 1:
                return int(total)
        raise ValueError(f"Expected a whole amount, bare or in one of: {', '.join(units)}.")

    return BeforeValidator(parse)


FilePath = Annotated[Path, AfterValidator(_beside_its_file)]
Name = Annotated[str, _matching(r"[A-Za-z0-9_-]+", "letters, digits, '-' and '_'")]
EnvironmentName = Annotated[str, _matching(ENVIRONMENT_NAME, "letters, digits, '-', '_' and '.'")]
Sha256 = Annotated[str, _matching(r"[0-9a-fA-F]{64}", "64 hex digits"), AfterValidator(str.lower)]
Url = Annotated[
    str,
    _matching(
        r"https?://(\[[0-9a-fA-F:]+\]|[\w.%@:-]+)(:[0-9]+)?([/?#]\S*)?", "an http or https URL"
    ),
]

Bytes = Annotated[
    int,
    amount({"kb": 10**3, "kib": 2**10, "mb": 10**6, "mib": 2**20, "gb": 10**9, "gib": 2**30}),
    Field(lt=2**64),
]
Cycles = Annotated[int, amount({"k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12}), Field(lt=2**128)]
Seconds = Annotated[
    int, amount({"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}), Field(lt=2**64)
]
