"""`.cannery/ids.json`: which canister each name stands for, and what was last deployed to it."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cannery.errors import ProjectError, UsageError
from cannery.project.files import read_text, shown
from cannery.project.root import state_dir
from cannery_emulator.values import Principal

VERSION = 1
LOCAL = "local"


class Record(NamedTuple):
    id: Principal
    module: str | None = None
    """The SHA-256 of the module that `deploy` last installed, in hex."""
    argument: str | None = None
    """Likewise, of the argument that it was installed with."""
    paused: bool = False
    """A command has stopped the canister, and has yet to start it again."""

    def plain(self) -> dict[str, Any]:
        return self._asdict() | {"id": str(self.id)}


class Ids:
    """The local environment's records.

    Every network hands out the same ids in the same order, so an id from a deleted network may
    now be another canister's. Records therefore count only on the `network` that they were made
    on. With `None`, they are read whichever that was.
    """

    def __init__(self, root: Path, network: str | None) -> None:
        self._path = state_dir(root) / "ids.json"
        self._network = network

    def read(self) -> dict[str, Record]:
        return self._load()[1]

    def name_of(self, canister: Principal) -> str | None:
        return next((name for name, it in self.read().items() if it.id == canister), None)

    def write(self, name: str, record: Record | None) -> None:
        """Sets or removes one record. It is on disk when this returns."""
        assert self._network, "a record is made on a network"
        self._change(lambda records: {**records, name: record})

    def replace(self, records: Mapping[str, Record]) -> None:
        self._change(lambda _: records)

    def forget(self) -> None:
        self._change(lambda _: {})

    def _change(self, change: Callable[[dict[str, Record]], Mapping[str, Record | None]]) -> None:
        from filelock import FileLock

        with FileLock(self._path.with_suffix(".lock")):
            document, records = self._load()
            canisters = {key: it.plain() for key, it in change(records).items() if it}
            document["environments"][LOCAL] = {"network": self._network, "canisters": canisters}
            draft = self._path.with_suffix(".draft")
            with draft.open("w") as file:
                print(json.dumps(document, indent=2), file=file, flush=True)
                os.fsync(file.fileno())
            draft.replace(self._path)

    def amend(self, canister: Principal, **changes: Any) -> None:
        """Changes fields of the canister's record, if it has one."""
        for name, record in self.read().items():
            if record.id == canister and (amended := record._replace(**changes)) != record:
                self.write(name, amended)

    def _load(self) -> tuple[dict[str, Any], dict[str, Record]]:
        if not self._path.exists():
            return {"version": VERSION, "environments": {}}, {}
        try:
            document = json.loads(read_text(self._path))
            if (version := document["version"]) > VERSION:
                raise ProjectError(
                    f"{shown(self._path)} has format version {version}, and this Cannery reads "
                    f"up to {VERSION}. Upgrade Cannery."
                )
            local = document["environments"].get(LOCAL)
            if not local or self._network not in (None, local["network"]):
                return document, {}
            entries = local["canisters"].items()
            return document, {
                key: Record(**it | {"id": Principal(it["id"])}) for key, it in entries
            }
        except (AttributeError, LookupError, TypeError, UsageError, ValueError) as error:
            raise ProjectError(
                f"{shown(self._path)} is damaged ({error}). Repair it, or delete it to deploy "
                "to new canisters."
            ) from error
