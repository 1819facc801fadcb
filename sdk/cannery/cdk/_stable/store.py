"""Typed values in a tree, and the loans that carry changes to them back.

A value that can change in place is lent, not copied: while a method holds it, reading the same key
gives the same object, and `save` writes it back if it has changed.
"""

import sys
from collections.abc import Iterable
from math import inf
from typing import Any
from weakref import WeakValueDictionary

from cannery.cdk._candid import model
from cannery.cdk._candid.decoder import Reader, Readers
from cannery.cdk._candid.encoder import Writers
from cannery.cdk._candid.wire import Misfit, Source, write_nat
from cannery.cdk._stable.directory import Schema, open_structure
from cannery.cdk._stable.node import value_of
from cannery.cdk._stable.tree import Tree
from cannery_emulator.errors import CandidError


class Loan:
    __slots__ = ("__weakref__", "key", "saved", "store", "value")

    def __init__(self, store: "Store", key: bytes, value: Any, saved: bytes) -> None:
        self.store = store
        self.key = key
        self.value = value
        self.saved = saved


# The loans of the running method, in order. Each lasts as long as some method holds it.
_held: dict[Loan, None] = {}


def save() -> tuple[Loan, ...]:
    """Writes back what the running method has changed. It keeps the result if it is to go on."""
    if not _held:
        return ()
    loans = tuple(_held)
    _held.clear()
    for loan in loans:
        loan.store.write_back(loan)
    return loans


def resume(loans: Iterable[Loan]) -> None:
    """Gives a method that was suspended its loans again."""
    for loan in loans:
        _held[loan] = None


class Store:
    """It is compiled when it is made, and reaches stable memory only when it is opened."""

    tree: Tree

    def __init__(self, name: str, schema: Schema) -> None:
        self._name = name
        self._schema = schema
        self._write = Writers().of(schema.value)
        self._read = Readers(restoring=True).of(schema.value, schema.value)
        self._lends = model.is_mutable(schema.value)
        self._loans: WeakValueDictionary[bytes, Loan] = WeakValueDictionary()
        self._readers: list[Reader] = []
        self._version = b"\0"

    def open(self) -> bool:
        """Says whether the structure is new."""
        self.tree, is_new, versions = open_structure(self._name, self._schema)
        wanted = self._schema.value
        self._readers = [
            self._read if version is wanted else Readers(restoring=True).of(version, wanted)
            for version in versions
        ]
        write_nat(version := bytearray(), versions.index(wanted))
        self._version = bytes(version)
        return is_new

    def encode(self, value: Any) -> bytes:
        out = bytearray(self._version)
        try:
            self._write(out, value)
        except Misfit as error:
            raise self.unfit("value", error) from None
        except RecursionError:
            raise self.unfit("value", "it holds itself, or is nested too deeply") from None
        return bytes(out)

    def unfit(self, what: str, why: object) -> CandidError:
        return CandidError(
            f"The {what} does not fit the stable {self._schema.kind} {self._name!r}: {why}."
        )

    def load(self, key: bytes, cell: bytes) -> Any:
        if self._lends and (loan := self._loans.get(key)):
            _held[loan] = None
            return loan.value
        data = value_of(cell)
        try:
            return self._decode(key, data)
        except RecursionError:
            # What only just fitted the stack when it was written must be readable from deeper in.
            limit = sys.getrecursionlimit()
            sys.setrecursionlimit(2 * limit)
            try:
                return self._decode(key, data)
            finally:
                sys.setrecursionlimit(limit)

    def _decode(self, key: bytes, data: bytes) -> Any:
        source = Source(data, 0, inf)
        value = self._readers[source.nat()](source)
        if self._lends:
            # A value of an older type is left as it is unless it changes.
            self._lend(key, value, data if data.startswith(self._version) else self.encode(value))
        return value

    def put(self, key: bytes, value: Any, data: bytes | None = None) -> None:
        data = data or self.encode(value)
        self.tree.put(key, data)
        if self._lends:
            self._lend(key, value, data)

    def remove(self, key: bytes) -> bool:
        if self._lends:
            self._loans.pop(key, None)
        return self.tree.remove(key)

    def move(self, key: bytes, new_key: bytes) -> None:
        """Leaves the old key for the caller to fill or remove."""
        self.tree.put(new_key, self.tree.get(key) or b"")
        self._loans.pop(new_key, None)
        if loan := self._loans.pop(key, None):
            loan.key = new_key
            self._loans[new_key] = loan

    def replace(self, entries: Iterable[tuple[bytes, Any]]) -> None:
        """The entries may come from this store. If one does not fit, nothing changes."""
        encoded = [(key, value, self.encode(value)) for key, value in entries]
        self.tree.clear()
        self._loans.clear()
        for entry in encoded:
            self.put(*entry)

    def write_back(self, loan: Loan) -> None:
        if self._loans.get(loan.key) is loan and (data := self.encode(loan.value)) != loan.saved:
            self.tree.put(loan.key, data)
            loan.saved = data

    def _lend(self, key: bytes, value: Any, data: bytes) -> None:
        loan = self._loans.get(key)
        if loan is None or loan.value is not value:
            self._loans[key] = loan = Loan(self, key, value, data)
        loan.saved = data
        _held[loan] = None
