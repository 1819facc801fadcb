"""The canister as a class: one instance, whose fields live in stable memory."""

import linecache
import re
import sys
from inspect import get_annotations, isfunction
from typing import Any, ClassVar, get_origin

from cannery.cdk import _stable
from cannery.cdk._decorators import Declaration, claim
from cannery.cdk._errors import DefinitionError


def instantiate(declared: Declaration) -> tuple[object, list[Declaration]]:
    """The instance, on which `__init__` has yet to run, and what its class declares."""
    cls = declared.function
    if not isinstance(cls, type):
        message = "@canister goes above a class. For a function, use @update or @query."
        raise DefinitionError(message, declared.filename, declared.lineno)
    members = _members(cls)
    _store_fields(cls, declared)
    return object.__new__(cls), members


def _members(cls: type) -> list[Declaration]:
    """An override keeps the decorator, and so the guard, of the method that it replaces."""
    found: dict[str, list[Declaration]] = {}
    for base in reversed(cls.__mro__):
        for name, member in vars(base).items():
            if isfunction(member) and (claimed := claim(member)):
                found[name] = claimed
    constructor = getattr(cls, "__init__")  # noqa: B009 (mypy refuses the plain attribute)
    if isfunction(constructor) and all(it.kind != "init" for it in found.get("__init__", ())):
        code = constructor.__code__
        implied = Declaration("init", constructor, code.co_filename, code.co_firstlineno)
        found.setdefault("__init__", []).append(implied)
    return [it._replace(function=getattr(cls, name)) for name in found for it in found[name]]


def _store_fields(cls: type, declared: Declaration) -> None:
    fields = {
        name: (base, hint)
        for base in reversed(cls.__mro__)
        for name, hint in get_annotations(base).items()
        if not _is_class_variable(hint)
    }
    for name, (base, hint) in fields.items():
        field = _stable.field(
            name,
            hint,
            getattr(cls, name, _stable.MISSING),
            namespace=vars(sys.modules[base.__module__]),
            filename=declared.filename,
            lineno=_line_of(name, declared) if base is cls else declared.lineno,
        )
        setattr(cls, name, field)
    _refuse_other_attributes(cls)


def _is_class_variable(hint: object) -> bool:
    if isinstance(hint, str):
        return bool(re.match(r"(\w+\.)?ClassVar\b", hint))
    return ClassVar in (hint, get_origin(hint))


def _line_of(field: str, declared: Declaration) -> int:
    lines = linecache.getlines(declared.filename)[declared.lineno :]
    numbered = enumerate(lines, declared.lineno + 1)
    return next((n for n, line in numbered if re.match(rf"\s+{field}\s*:", line)), declared.lineno)


def _refuse_other_attributes(cls: Any) -> None:
    """Such an attribute would look like a field until an upgrade lost it."""
    assign = cls.__setattr__

    def checked(self: object, name: str, value: object) -> None:
        if name[0] != "_" and not hasattr(getattr(cls, name, None), "__set__"):
            raise AttributeError(
                f"{cls.__name__} has no field `{name}`. Annotate it in the class, or call it "
                f"`_{name}` if an upgrade may lose it."
            )
        assign(self, name, value)

    cls.__setattr__ = checked
