"""A moment in a network's life, to start other networks from."""

import json
from collections.abc import Mapping
from os import PathLike
from typing import Any

from cannery.candid import Interface
from cannery.errors import UsageError
from cannery.files import check_path
from cannery.network.client import Target, principal_of
from cannery.network.copy_on_write import CopyOnWrite
from cannery_emulator import _native
from cannery_emulator.paths import code_cache_dir
from cannery_emulator.values import Principal, describe, is_text


class Checkpoint:
    """It never changes. `Network(checkpoint=...)` starts from it in constant time."""

    __module__ = "cannery"

    def __init__(
        self,
        core: _native.Network,
        notes: str,
        interfaces: CopyOnWrite[Principal, Interface] | None = None,
    ) -> None:
        self._core = core
        self._records = read_notes(notes)
        self._interfaces = CopyOnWrite() if interfaces is None else interfaces.copy()

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Checkpoint":
        """Reads and verifies an exported checkpoint. The file is not needed afterwards."""
        check_path(path, "A checkpoint's file")
        return cls(*_native.Network.from_checkpoint(path, code_cache_dir()))

    @property
    def height(self) -> int:
        return self._core.height()

    @property
    def time_ns(self) -> int:
        return self._core.time_ns()

    @property
    def state_hash(self) -> str:
        return self._core.state_hash(None).hex()

    @property
    def names(self) -> dict[str, Principal]:
        """The canisters that had names in the project that it came from."""
        return {name: Principal(record["id"]) for name, record in self._records.items()}

    def export(
        self, path: str | PathLike[str], *, names: Mapping[str, Target] | None = None
    ) -> None:
        """Writes one file, as `cannery checkpoint export` does. `names` are added to its own."""
        check_path(path, "A checkpoint's file")
        if not isinstance(names, Mapping | None) or not all(map(is_text, names or ())):
            raise UsageError(f"`names` maps names to canisters, and is {describe(names)}.")
        added = {name: {"id": str(principal_of(it))} for name, it in (names or {}).items()}
        self._core.export(path, write_notes(self._records | added))

    def __repr__(self) -> str:
        return f"<Checkpoint at height {self.height}>"


def write_notes(records: Mapping[str, Mapping[str, Any]]) -> str:
    return json.dumps({"canisters": records})


def read_notes(notes: str) -> dict[str, dict[str, Any]]:
    """Each canister's record, by name. A checkpoint may come from anyone."""
    try:
        records = {**json.loads(notes)["canisters"]} if notes else {}
        return {name: {**it, "id": str(Principal(it["id"]))} for name, it in records.items()}
    except (LookupError, RecursionError, TypeError, UsageError, ValueError) as error:
        raise UsageError(f"The checkpoint's names for its canisters are amiss: {error}.") from None
