"""The names and the Candid that make a trace or a bill readable."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cannery.candid import Interface
from cannery.errors import CanneryError
from cannery_emulator._native import Signature
from cannery_emulator.values import USER_NAMES, Principal

_WELL_KNOWN = {Principal("aaaaa-aa"): "management", Principal.anonymous(): "anonymous"}


class Glossary:
    """An interface is asked for only when a value is read, as that may take a round trip."""

    def __init__(
        self,
        name_of: Callable[[Principal], str | None] = lambda _: None,
        interface_of: Callable[[Principal], Interface | None] = lambda _: None,
    ) -> None:
        self._name_of = name_of
        self._interface_of = interface_of
        self._methods: dict[Principal, Mapping[str, Signature]] = {}

    def names(self, principals: Iterable[Principal]) -> dict[Principal, str]:
        """One that has no name goes by its id. Those that share one get the start of theirs."""
        found = {
            it: _WELL_KNOWN.get(it) or self._name_of(it) or USER_NAMES.get(it) or str(it)
            for it in set(principals)
        }
        uses = Counter(found.values())
        return {it: f"{name}@{it!s:.5}" if uses[name] > 1 else name for it, name in found.items()}

    def methods(self, canister: Principal) -> Mapping[str, Signature]:
        if canister not in self._methods:
            try:
                interface = self._interface_of(canister)
            except CanneryError:  # its Candid does not parse, or the network has gone
                interface = None
            self._methods[canister] = interface.methods if interface else {}
        return self._methods[canister]

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves the network behind."""
        return Glossary, ()

    def __deepcopy__(self, _: object) -> "Glossary":
        return self
