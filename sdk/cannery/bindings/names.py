"""Python names and literals for what Candid calls things, which may be any text."""

import keyword
import re
from collections import defaultdict
from collections.abc import Iterable

# All that a written module may use, and where it comes from.
_HOMES = {
    "builtins": "bool bytes dict float int list object str tuple",
    "typing": "Any Literal Never NotRequired Protocol TypeAlias final overload",
    "typing_extensions": "ReadOnly TypedDict",
    "cannery": "Principal Some",
    "cannery.bindings": "Binding Method PrincipalArg TypedCall Vec",
}


def is_plain(name: str) -> bool:
    """Whether a class can have it as it is. Python folds other letters, and mangles `__x`."""
    is_word = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return is_word and not name.startswith("__")


def camel(text: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", text))


def module_name(canister: str) -> str:
    name = re.sub("[^A-Za-z0-9]+", "_", canister).strip("_")
    return name if is_plain(name) else f"canister_{name}".rstrip("_")


def quoted(text: str) -> str:
    return '"' + text.encode("unicode_escape").decode().replace('"', '\\"') + '"'


class Names:
    """A module's globals. None is a method's name too, since in the class that would hide it."""

    def __init__(self, methods: Iterable[str]) -> None:
        self._taken = {"annotations", *methods}
        self._aliases = {it: self._free(it) for names in _HOMES.values() for it in names.split()}
        self._used: set[str] = set()

    def __getitem__(self, imported: str) -> str:
        self._used.add(imported)
        return self._aliases[imported]

    def new(self, wanted: str) -> str:
        return self._free(wanted if is_plain(wanted) else f"Type{wanted}")

    def imports(self) -> list[str]:
        lines = defaultdict(list)
        for home, names in _HOMES.items():
            for name in filter(self._used.__contains__, names.split()):
                if (alias := self._aliases[name]) != name:
                    lines[home].append(f"{name} as {alias}")
                elif home != "builtins":
                    lines[home].append(name)
        return [f"from {home} import {', '.join(names)}" for home, names in lines.items()]

    def _free(self, wanted: str) -> str:
        name, number = wanted, 1
        while name in self._taken:
            number += 1
            name = f"{wanted}_{number}"
        self._taken.add(name)
        return name
