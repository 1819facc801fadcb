"""Looks through what `typing` wraps around a hint: strings, aliases and type variables."""

import sys
from dataclasses import InitVar, fields, is_dataclass
from inspect import get_annotations
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Final,
    ForwardRef,
    NamedTuple,
    NewType,
    NotRequired,
    Required,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from cannery.cdk._candid.model import Type
from cannery.cdk._candid.vocabulary import HintError, Method, Methods

Namespace = dict[str, Any]


class Resolved(NamedTuple):
    hint: Any
    namespace: Namespace
    """Where the strings inside the hint are looked up."""
    alias: str | None = None

    @property
    def origin(self) -> Any:
        """The class, or the form such as `Literal`, without its arguments."""
        return get_origin(self.hint) or self.hint


def resolve(hint: Any, namespace: Namespace, alias: str | None = None) -> Resolved:
    """The hint's outermost layer that means something to Candid."""
    origin, args = get_origin(hint), get_args(hint)
    if isinstance(hint, ForwardRef):
        return resolve(hint.__forward_arg__, namespace, alias)
    if isinstance(hint, str):
        try:
            value = eval(hint, namespace)
        except (NameError, AttributeError, SyntaxError, TypeError) as error:
            raise HintError(f"the hint {hint!r} cannot be evaluated: {error}") from None
        return resolve(value, namespace, hint if hint.isidentifier() else alias)
    if origin is Annotated:
        marks = [mark for mark in args[1:] if isinstance(mark, Type | Method | Methods)]
        return (
            Resolved(marks[-1], namespace, alias) if marks else resolve(args[0], namespace, alias)
        )
    if origin in (Final, Required, NotRequired):
        return resolve(args[0], namespace, alias)
    if isinstance(hint, NewType):
        return resolve(hint.__supertype__, namespace, hint.__name__)
    if type(named := origin or hint).__name__ == "TypeAliasType":
        try:
            value = named.__value__
        except NameError as error:
            raise HintError(f"the alias {named.__name__} cannot be evaluated: {error}") from None
        value = _substitute(value, dict(zip(named.__type_params__, args, strict=False)))
        return resolve(value, namespace_of(named, namespace), named.__name__)
    return Resolved(NoneType if hint is None else hint, namespace, alias)


def members(resolved: Resolved) -> list[Resolved]:
    """What a union offers, with the unions in it spread out."""
    if resolved.origin not in (Union, UnionType):
        return [resolved]
    parts = [resolve(arg, resolved.namespace) for arg in get_args(resolved.hint)]
    return list({repr(m.hint): m for part in parts for m in members(part)}.values())


def namespace_of(definition: Any, outer: Namespace) -> Namespace:
    module = sys.modules.get(definition.__module__)
    return {**outer, **(vars(module) if module else {}), definition.__name__: definition}


def field_hints(resolved: Resolved) -> dict[str, Any]:
    """The fields of a dataclass, a `NamedTuple` or a `TypedDict`, with type arguments filled in."""
    cls = resolved.origin
    local = {variable.__name__: variable for variable in getattr(cls, "__type_params__", ())}
    if cls.__module__ not in sys.modules:
        local = resolved.namespace | local
    try:
        hints = get_type_hints(cls, localns={cls.__name__: cls, **local}, include_extras=True)
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise HintError(f"the hints of {cls.__name__} cannot be evaluated: {error}") from None
    if is_dataclass(cls):
        for name, hint in hints.items():
            if isinstance(hint, InitVar) and not hasattr(cls, name):
                raise HintError(f"{name} is an InitVar, which no message holds. Give it a default")
        hints = {field.name: hints[field.name] for field in fields(cls)}
    elif untyped := [name for name in getattr(cls, "_fields", ()) if name not in hints]:
        raise HintError(f"{untyped[0]} has no hint. Use typing.NamedTuple")
    bindings = _bindings(cls, get_args(resolved.hint))
    owners = {name: base for base in reversed(cls.__mro__) for name in get_annotations(base)}
    return {
        name: _substitute(hint, bindings.get(owners.get(name), {})) for name, hint in hints.items()
    }


def _bindings(cls: Any, args: tuple[Any, ...]) -> dict[Any, dict[Any, Any]]:
    """What each type variable stands for, in the class and in each of its bases."""
    own = dict(zip(getattr(cls, "__parameters__", ()), args, strict=False))
    found = {cls: own}
    for base in vars(cls).get("__orig_bases__", cls.__bases__):
        if isinstance(origin := get_origin(base) or base, type):
            found |= _bindings(origin, tuple(_substitute(arg, own) for arg in get_args(base)))
    return found


def _substitute(hint: Any, bindings: dict[Any, Any]) -> Any:
    if isinstance(hint, TypeVar):
        return bindings.get(hint, hint)
    variables = getattr(hint, "__parameters__", ()) if get_origin(hint) else ()
    return hint[tuple(bindings.get(each, each) for each in variables)] if variables else hint
