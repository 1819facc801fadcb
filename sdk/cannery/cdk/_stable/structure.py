"""What the stable structures share: being declared, compiled at build time, and bound later."""

import sys
from collections.abc import Iterable
from copy import deepcopy
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, get_args

from cannery.cdk._candid.hints import Translator
from cannery.cdk._candid.model import Type
from cannery.cdk._candid.vocabulary import HintError
from cannery.cdk._candid.wire import Misfit
from cannery.cdk._stable.directory import Schema
from cannery.cdk._stable.errors import DeclarationError
from cannery.cdk._stable.store import Store
from cannery_emulator.errors import CandidError
from cannery_emulator.values import describe

MISSING: Any = object()


class Origin(NamedTuple):
    """Where a structure is declared."""

    namespace: dict[str, Any]
    filename: str
    lineno: int


_declared: dict[str, "Structure"] = {}


def declared() -> bool:
    return bool(_declared)


def prepare() -> None:
    """Compiles every structure. It needs no stable memory, so it runs at build time."""
    for structure in _declared.values():
        structure._compiled  # noqa: B018 (made on first use)


def attach() -> None:
    """Opens every structure, so that an upgrade fails if one cannot read what it holds."""
    for structure in _declared.values():
        structure._store  # noqa: B018 (made on first use)


class Structure:
    _KIND: ClassVar[str]
    _EXAMPLE: ClassVar[str]

    def __init__(self, name: str, initial: Any = MISSING, origin: Origin | None = None) -> None:
        self._origin = origin or _caller()
        self._initial = initial
        self.name = name
        if not isinstance(name, str):
            raise self._mistake(f"A stable {self._KIND} takes a name first, not {describe(name)}.")
        if (other := _declared.get(name)) is not None:
            raise self._mistake(
                f"The stable name {name!r} is taken, at {other._origin.filename}:"
                f"{other._origin.lineno}. Declare each structure once, at the top level."
            )
        _declared[name] = self

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def __reduce__(self) -> Any:
        raise TypeError(f"{self!r} cannot be copied. Make a dict, list or set of what it holds.")

    @cached_property
    def _compiled(self) -> Store:
        # `typing` notes the subscript on the instance, but only after `__init__`.
        hints = get_args(getattr(self, "__orig_class__", None))
        if not hints:
            raise self._mistake(f"{self!r} must say what it holds, as {self._EXAMPLE} does.")
        try:
            types = [Translator().type_of(hint, self._origin.namespace) for hint in hints]
            store = Store(self.name, self._schema(*types))
            for _, value in self._initial_entries():
                store.encode(value)
        except (HintError, CandidError, Misfit) as error:
            raise self._mistake(f"{self!r}: {error}") from None
        return store

    @cached_property
    def _store(self) -> Store:
        store = self._compiled
        if store.open():
            store.replace(self._initial_entries())
        return store

    def _schema(self, *types: Type) -> Schema:
        return Schema(self._KIND, {}, types[-1])

    def _entries(self, content: Any) -> Iterable[tuple[bytes, Any]]:
        """The keys and values of the tree for a plain dict, list, set or value."""
        raise NotImplementedError

    def _initial_entries(self) -> Iterable[tuple[bytes, Any]]:
        return () if self._initial is MISSING else self._entries(deepcopy(self._initial))

    def _replace(self, content: Any) -> None:
        store = self._store
        try:
            store.replace(self._entries(content))
        except Misfit as error:
            raise store.unfit("content", error) from None

    def _mistake(self, message: str) -> DeclarationError:
        return DeclarationError(message, self._origin.filename, self._origin.lineno)


def _caller() -> Origin:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith((__package__, "typing")):
        frame = frame.f_back
    return Origin(frame.f_globals, frame.f_code.co_filename, frame.f_lineno)
