"""The structure of Candid types, in the form that `Signature.types` gives it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any, Self, TypeAlias

from cannery.candid import Interface
from cannery.errors import CandidError
from cannery_emulator import _native
from cannery_emulator._native import Signature

Shape: TypeAlias = Any
"""A primitive's name, or one of `opt`, `vec`, `record`, `variant` and `ref` with its content."""

_DEFINITIONS = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/|[{};]', re.DOTALL)


@dataclass(frozen=True)
class Shapes:
    """A list of types, and the definitions that they refer to."""

    args: list[Shape]
    results: list[Shape]
    named: dict[str, Shape]

    @classmethod
    def of(cls, signature: Signature) -> Self:
        return cls(**json.loads(signature.types()))

    @classmethod
    def parse(cls, text: str, interface: Interface | None) -> Self:
        """One type, which may follow definitions and use those of `interface`."""
        signatures = [*interface.methods.values(), interface.init] if interface else []
        known = next((cls.of(it).named for it in signatures if it), {})
        definitions, type_ = _split(text)
        # The parser only has to know that these names exist.
        declared = "".join(f"type {name} = null;" for name in known)
        try:
            service = f"{declared}{definitions} service : {{ f : ({type_}\n) -> () }}"
            parsed = cls.of(_native.Interface(service).methods()[0][1])
        except CandidError as error:
            problem = re.sub(r"^line \d+, column \d+: ", "", str(error))
            raise CandidError(f"{text!r} is not a Candid type: {problem}") from None
        if len(parsed.args) != 1:
            raise CandidError(f"{text!r} is not one Candid type.")
        return cls(parsed.args, [], parsed.named | known)

    def resolve(self, shape: Shape) -> Shape:
        while isinstance(shape, dict) and "ref" in shape:
            shape = self.named[shape["ref"]]
        return shape

    def height(self, shape: Shape) -> float:
        """How deep its shallowest value is. It is infinite for a type with no values."""
        return _height(shape, self._heights)

    def is_recursive(self, shape: Shape) -> bool:
        """Whether it contains a type that contains itself."""
        return not self._finite.issuperset(_references(shape))

    def labels(self) -> set[str]:
        """The names of all fields and cases."""
        return {
            label
            for root in (*self.args, *self.results, *self.named.values())
            for shape in _walk(root)
            if isinstance(shape, dict)
            for label, _ in shape.get("record") or shape.get("variant") or ()
            if isinstance(label, str)
        }

    @cached_property
    def _heights(self) -> dict[str, float]:
        heights = dict.fromkeys(self.named, inf)
        while heights != (lower := {key: _height(it, heights) for key, it in self.named.items()}):
            heights = lower
        return heights

    @cached_property
    def _finite(self) -> set[str]:
        uses = {name: _references(shape) for name, shape in self.named.items()}
        finite: set[str] = set()
        while finite != (more := {name for name, used in uses.items() if used <= finite}):
            finite = more
        return finite


def _height(shape: Shape, named: dict[str, float]) -> float:
    match shape:
        case "empty":
            return inf
        case {"ref": name}:
            return named[name]
        case {"record": fields}:
            return 1 + max((_height(it, named) for _, it in fields), default=0)
        case {"variant": cases}:
            return 1 + min((_height(it, named) for _, it in cases), default=inf)
    return 0 if shape == "null" else 1


def _walk(shape: Shape) -> Iterator[Shape]:
    yield shape
    match shape:
        case {"opt": inner} | {"vec": inner}:
            yield from _walk(inner)
        case {"record": fields} | {"variant": fields}:
            for _, inner in fields:
                yield from _walk(inner)


def _references(shape: Shape) -> set[str]:
    return {it["ref"] for it in _walk(shape) if isinstance(it, dict) and "ref" in it}


def _split(text: str) -> tuple[str, str]:
    """Parts the text after the last `;` that is outside braces."""
    depth = end = 0
    for token in _DEFINITIONS.finditer(text):
        depth += (token[0] == "{") - (token[0] == "}")
        if token[0] == ";" and depth == 0:
            end = token.end()
    return text[:end], text[end:]
