"""The names of frames."""

import re

PAGES = "[page charges]"
SYSTEM = "[system]"
"""Billed work that is not Wasm, such as compiling a module."""
UNSEEN = "[not profiled]"

_PYTHON = re.compile(r"(.+) \(([^()]+\.py|<[^()]+>)\)")
_PYTHON_FOLDERS = re.compile(r"^/python/(lib|packages)/")
_BRACKETS = re.compile(r"(->|[<>])")
_FOLDERS_OF_A_TYPE = re.compile(r"\b(?:[a-z_][a-z0-9_]*::)+(?=[A-Z])")
_FOLDERS_OF_A_FUNCTION = re.compile(r"(?<=::)(?:[a-z_][a-z0-9_]*::)+(?=\w)")
_PACKAGE = re.compile(r"\w+(?=::)")
_LONGEST = 4_000  # longer names are not worth the time that those patterns could take


def brief(name: str, *, keep_path: bool = False) -> str:
    """For where there is little room: without Rust's type arguments, traits or modules."""
    if len(name) > _LONGEST:
        return name
    if python := _PYTHON.fullmatch(name):
        return f"{python[1]} ({_PYTHON_FOLDERS.sub('', python[2])})"
    if "::" not in name:
        return name
    name = _without_types(name) or name
    return name if keep_path else _FOLDERS_OF_A_FUNCTION.sub("", _FOLDERS_OF_A_TYPE.sub("", name))


def is_unnamed(name: str) -> bool:
    """The core numbers the functions that a module does not name."""
    return bool(re.fullmatch(r"function \d+", name))


def package(name: str) -> str:
    """The crate, or the Python package or module. It is empty if the name does not say."""
    name = name[:_LONGEST]
    if python := _PYTHON.fullmatch(name):
        return _PYTHON_FOLDERS.sub("", python[2]).partition("/")[0]
    return found[0] if (found := _PACKAGE.search(name)) else ""


def _without_types(name: str) -> str:
    """`<a::B<T> as c::D>::e::<U>` becomes `a::B::e`."""
    levels = [""]
    for piece in _BRACKETS.split(name):
        if piece == "<":
            levels.append("")
        elif piece == ">" and levels[1:]:
            inner = levels.pop()
            if not levels[-1]:  # not arguments, but the type that has the method
                levels[-1] = inner.partition(" as ")[0]
            elif inner.startswith("impl "):
                levels[-1] = inner.removeprefix("impl ").rpartition(" for ")[2]
            else:
                levels[-1] = levels[-1].removesuffix("::")
        else:
            levels[-1] += piece
    return "<".join(levels)
