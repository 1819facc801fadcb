"""`.cannery/ids.json`: which canister each name stands for, and what was last deployed to it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from cannery.errors import ProjectError, UsageError
from cannery.files import read_text, shown
from cannery.project.mappings import IdFile, share_local_ids, write_json
from cannery.project.root import LOCAL, state_dir
from cannery_emulator.values import Principal

VERSION = 1


class Record(NamedTuple):
    id: Principal
    module: str | None = None
    """The SHA-256 of the module that `deploy` last installed, in hex."""
    argument: str | None = None
    """Likewise, of the argument that an upgrade would have to differ from."""
    paused: bool = False
    """A command has stopped the canister, and has yet to start it again."""

    def plain(self) -> dict[str, Any]:
        return self._asdict() | {"id": str(self.id)}


class Payment(NamedTuple):
    """For a canister whose id is not known yet. The ledger takes the same one only once."""

    payer: str
    amount: int
    created_at_time: int


class Ids:
    """The records of an environment on the local network.

    Every network hands out the same ids in the same order, so an id from a deleted network may
    now be another canister's. Records therefore count only on the `network` that they were made
    on. With `None`, they are read whichever that was.
    """

    def __init__(self, root: Path, network: str | None, environment: str = LOCAL) -> None:
        self._root = root
        self._path = state_dir(root) / "ids.json"
        self._network = network
        self._environment = environment

    def read(self) -> dict[str, Record]:
        with self._document() as document:
            entry = document["environments"].get(self._environment)
            if not entry or self._network not in (None, entry["network"]):
                return {}
            return _records(entry)

    def name_of(self, canister: Principal) -> str | None:
        return next((name for name, it in self.read().items() if it.id == canister), None)

    def write(self, name: str, record: Record | None) -> None:
        """Sets or removes one record. It is on disk when this returns."""
        assert self._network, "a record is made on a network"
        with self._changing() as document:
            self._put(document, {**self.read(), name: record})

    def replace(self, records: Mapping[str, Record]) -> None:
        with self._changing() as document:
            self._put(document, records)

    def amend(self, canister: Principal, **changes: Any) -> None:
        """Changes fields of the canister's record, if it has one."""
        for name, record in self.read().items():
            if record.id == canister and (amended := record._replace(**changes)) != record:
                self.write(name, amended)

    def environments(self) -> list[str]:
        """All that have had records on a local network."""
        with self._document() as document:
            return list(dict.fromkeys([LOCAL, *document["environments"]]))

    def _put(self, document: dict[str, Any], records: Mapping[str, Record | None]) -> None:
        kept = {name: it for name, it in records.items() if it}
        canisters = {name: it.plain() for name, it in kept.items()}
        entry = {"network": self._network, "canisters": canisters}
        document["environments"][self._environment] = entry
        share_local_ids(self._root, self._environment, {name: it.id for name, it in kept.items()})

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Any]]:
        from filelock import FileLock

        with FileLock(self._path.with_suffix(".lock")):
            self.read()  # a damaged file is left as it is
            with self._document() as document:
                pass
            yield document
            write_json(self._path, document)

    @contextmanager
    def _document(self) -> Iterator[dict[str, Any]]:
        """Whatever the block fails to find in it is damage."""
        try:
            document: dict[str, Any] = {"version": VERSION, "environments": {}}
            if self._path.exists():
                document = json.loads(read_text(self._path))
            if (version := document["version"]) > VERSION:
                raise ProjectError(
                    f"{shown(self._path)} has format version {version}, and this Cannery reads "
                    f"up to {VERSION}. Upgrade Cannery."
                )
            yield document
        except (AttributeError, LookupError, TypeError, UsageError, ValueError) as error:
            raise ProjectError(
                f"{shown(self._path)} is damaged ({error}). Repair it, or delete it to deploy "
                "to new local canisters."
            ) from error


class ConnectedIds(Ids):
    """The ids are those in `file`, which other people and tools change too."""

    def __init__(self, root: Path, environment: str) -> None:
        super().__init__(root, None, environment)
        self.file = IdFile(root, environment)

    def read(self) -> dict[str, Record]:
        with self._document() as document:
            known = {it.id: it for it in _records(self._entry(document)).values()}
        return {name: known.get(it) or Record(it) for name, it in self.file.read().items()}

    def write(self, name: str, record: Record | None) -> None:
        """It ends a payment under that name, but only once the id is on the disk."""
        with self._changing() as document:
            self.file.write(name, record.id if record else None)
            entry = self._entry(document)
            entry["payments"].pop(name, None)
            entry["canisters"].pop(name, None)
            if record:
                entry["canisters"][name] = record.plain()

    def payment(self, name: str) -> Payment | None:
        with self._document() as document:
            found = self._entry(document)["payments"].get(name)
            return Payment(**found) if found else None

    def write_payment(self, name: str, payment: Payment) -> None:
        with self._changing() as document:
            self._entry(document)["payments"][name] = payment._asdict()

    def _entry(self, document: dict[str, Any]) -> Any:
        empty: dict[str, Any] = {"canisters": {}, "payments": {}}
        return document.setdefault("connected", {}).setdefault(self._environment, empty)


def _records(entry: dict[str, Any]) -> dict[str, Record]:
    return {
        key: Record(**it | {"id": Principal(it["id"])}) for key, it in entry["canisters"].items()
    }
