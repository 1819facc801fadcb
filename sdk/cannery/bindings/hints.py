"""Candid types as hints for the values that handles take and return.

A handle takes more than it returns, such as text for a principal, so a type has two hints: `Name`
for results and `NameArg` for arguments. The first always fits the second.
"""

import re
from collections import deque
from typing import Any

from cannery.bindings.names import Names, camel, is_plain, quoted

Shape = Any
"""A type as `Signature.types()` gives it."""
Fields = list[tuple[Any, Shape]]

_BUILTINS = {"bool": "bool", "text": "str", "float32": "float", "float64": "float"}


class Hints:
    def __init__(self, names: Names, named: dict[str, Shape], *, of_arguments: bool) -> None:
        self._names = names
        self._named = named
        self._of_arguments = of_arguments
        self._known: dict[str, str] = {}
        self._waiting: deque[str] = deque()
        self._definitions: list[str] = []

    def of(self, shape: Shape, place: str) -> str:
        """`place` names the records and cases in it, which Python cannot write without names."""
        match shape:
            case {"ref": name}:
                if name not in self._known:
                    self._known[name] = self._new(camel(name))
                    self._waiting.append(name)
                return self._known[name]
            case {"opt": inner}:
                hint = self.of(inner, place)
                is_wrapped = self.admits_null(inner)
                return f"{self._names['Some']}[{hint}] | None" if is_wrapped else f"{hint} | None"
            case {"vec": item} if self._resolve(item) == "nat8":
                return self._names["bytes"]
            case {"vec": item}:
                container = self._names["Vec" if self._of_arguments else "list"]
                return f"{container}[{self.of(item, f'{place}Item')}]"
            case {"record": fields} if _is_by_name(fields):
                return self._record(self._new(place), fields, place)
            case {"record": fields} if [label for label, _ in fields] == list(range(len(fields))):
                return self.of_tuple([shape for _, shape in fields], place)
            case {"variant": cases} if _is_by_name(cases):
                options = (self._case(label, content, place) for label, content in cases)
                return " | ".join(options) or self._names["Never"]
            case dict():  # A typed dict has no keys that are numbers.
                return "{0}[{1}, {1}]".format(self._names["dict"], self._names["Any"])
        return self._primitive(shape)

    def of_tuple(self, shapes: list[Shape], place: str) -> str:
        items = (self.of(shape, f"{place}{index}") for index, shape in enumerate(shapes))
        return f"{self._names['tuple']}[{', '.join(items)}]"

    def admits_null(self, shape: Shape) -> bool:
        shape = self._resolve(shape)
        return "opt" in shape if isinstance(shape, dict) else shape in ("null", "reserved")

    def definitions(self) -> list[str]:
        """Of every name in the hints made so far."""
        while self._waiting:
            name = self._waiting.popleft()
            match self._named[name]:
                case {"record": fields} if _is_by_name(fields):
                    self._record(self._known[name], fields, camel(name))
                case shape:
                    hint, alias = quoted(self.of(shape, camel(name))), self._names["TypeAlias"]
                    self._definitions.append(f"{self._known[name]}: {alias} = {hint}")
        return self._definitions

    def _primitive(self, shape: str) -> str:
        names = self._names
        if shape in ("principal", "service", "func"):
            principal = names["PrincipalArg" if self._of_arguments else "Principal"]
            pair = shape == "func"
            return f"{names['tuple']}[{principal}, {names['str']}]" if pair else principal
        if shape == "reserved" and self._of_arguments:
            return names["object"]
        if shape in ("null", "reserved"):
            return "None"
        return names["Never" if shape == "empty" else _BUILTINS.get(shape, "int")]

    def _record(self, name: str, fields: Fields, place: str) -> str:
        items = {}
        for label, shape in fields:
            items[label] = self._item(shape, place + camel(label))
            if self._of_arguments and self.admits_null(shape):
                items[label] = f"{self._names['NotRequired']}[{items[label]}]"
        self._definitions.append(self._typed_dict(name, items))
        return name

    def _case(self, label: str, content: Shape, place: str) -> str:
        """It is final, since only then does `"Ok" in result` tell mypy which case it has."""
        place += camel(label) or "Case"
        name, items = self._new(place), {label: self._item(content, f"{place}Value")}
        if _fits_a_class(items):
            self._definitions.append(f"@{self._names['final']}\n{self._typed_dict(name, items)}")
        else:
            base = self._names.new(f"_{name}")
            self._definitions.append(self._typed_dict(base, items))
            self._definitions.append(f"@{self._names['final']}\nclass {name}({base}): ...")
        if self._of_arguments and self.admits_null(content):
            return f"{name} | {self._names['Literal']}[{quoted(label)}]"
        return name

    def _item(self, shape: Shape, place: str) -> str:
        hint = self.of(shape, place)
        return f"{self._names['ReadOnly']}[{hint}]" if self._of_arguments else hint

    def _typed_dict(self, name: str, items: dict[str, str]) -> str:
        base = self._names["TypedDict"]
        if _fits_a_class(items):
            lines = [f"    {key}: {hint}" for key, hint in items.items()] or ["    pass"]
            return "\n".join([f"class {name}({base}):", *lines])
        lines = [f"    {quoted(key)}: {quoted(hint)}," for key, hint in items.items()]
        return "\n".join([f'{name} = {base}("{name}", {{', *lines, "})"])

    def _new(self, place: str) -> str:
        return self._names.new(f"{place}Arg" if self._of_arguments else place)

    def _resolve(self, shape: Shape) -> Shape:
        while isinstance(shape, dict) and "ref" in shape:
            shape = self._named[shape["ref"]]
        return shape


def _is_by_name(fields: Fields) -> bool:
    return all(isinstance(label, str) for label, _ in fields)


def _fits_a_class(items: dict[str, str]) -> bool:
    """In a class, a key would hide a type of the same name."""
    mentioned = set(re.findall(r"\w+", " ".join(items.values())))
    return all(is_plain(key) and key not in mentioned for key in items)
