"""A project's checkpoints. The names of its canisters go into each, and come back with it."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from cannery.errors import UsageError, suggest
from cannery.network.checkpoint import Checkpoint, read_notes, write_notes
from cannery.network.local import Network
from cannery.project.ids import Ids, Record
from cannery.project.root import ENVIRONMENT_NAME, LOCAL
from cannery.project.workspace import Workspace
from cannery_emulator import control
from cannery_emulator.folder import Folder
from cannery_emulator.values import Principal

T = TypeVar("T")


class Checkpoints:
    """Each method returns a report, in the terms that JSON has."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folder = Folder(workspace.network_dir)
        self._core = self._folder.core

    def survey(self) -> list[dict[str, Any]]:
        return [_without_notes(it) for it in json.loads(self._core.survey())]

    def verify(self, name: str | None) -> dict[str, Any]:
        count, problems = self._core.verify(name)
        return {"checkpoints": count, "problems": problems}

    def save(self, name: str | None) -> dict[str, Any]:
        self._require_network()
        return _without_notes(self._folder.save(name, self._notes()))

    def delete(self, name: str) -> None:
        self._core.delete(name)

    def path(self, name: str) -> Path:
        return self._core.saved_path(name)

    def visit(self, name: str | None, canister: str) -> tuple[Network, Principal]:
        """A copy in this process of a checkpoint, or else of the network as it is now, and a
        canister in it by its name or its id."""
        checkpoint = self._now() if name is None else Checkpoint.load(self.path(name))
        net = Network(checkpoint=checkpoint)
        net._default_caller = self._workspace.identity
        return net, self.find(checkpoint, name, canister)

    def find(self, checkpoint: Checkpoint, name: str | None, canister: str) -> Principal:
        environment = self._workspace.environment
        root_subnet = Network(checkpoint=checkpoint).subnets[0].id
        ids = Ids(self._workspace.root, str(root_subnet), environment)
        names = _of(environment, checkpoint.names) or {key: it.id for key, it in ids.read().items()}
        with suppress(UsageError):
            return names.get(canister) or Principal(canister)
        advice = suggest(canister, names)
        raise UsageError(f"{name or 'The network'} has no canister called {canister!r}. {advice}")

    def copy(self) -> Network:
        """The network as it is now, in this process. Nothing is left on the disk."""
        return Network(checkpoint=self._now())

    def _now(self) -> Checkpoint:
        name = self.save(None)["name"]
        try:
            return Checkpoint.load(self.path(name))
        finally:
            self.delete(name)

    def restore(self, target: str | int) -> dict[str, Any]:
        if isinstance(target, int):
            self._require_network()
        report = self._folder.restore(target, self._notes())
        root, network = self._workspace.root, report["root_subnet"]
        saved = {
            name: _record(it) for name, it in read_notes(report["checkpoint"]["notes"]).items()
        }
        # A name for a canister that is yet to be made would stand for whichever gets its id.
        existing = set(report["canisters"])
        for environment in {*Ids(root, None).environments(), *(_split(it)[1] for it in saved)}:
            ids = Ids(root, network, environment)
            # One that `Network` saved has no names, so those stay that were given on its network.
            records = _of(environment, saved) if saved else ids.read()
            ids.replace({name: it for name, it in records.items() if str(it.id) in existing})
        return {**_without_notes(report["checkpoint"]), "replaced": report["replaced"]}

    def reset(self) -> dict[str, Any] | None:
        """`None` if there is no network."""
        if not control.exists(self._workspace.network_dir):
            return None
        plan = self._workspace.wishes.plan()
        replaced: dict[str, Any] = self._folder.reset(self._notes(), plan)
        for environment in Ids(self._workspace.root, None).environments():
            Ids(self._workspace.root, None, environment).replace({})
        return replaced

    def export(self, name: str | None, file: Path) -> dict[str, Any]:
        """With no name, the network as it is now."""
        saved = name or self.save(None)["name"]
        try:
            return _without_notes(json.loads(self._core.export(saved, file))) | {"name": name}
        finally:
            if not name:
                self.delete(saved)

    def take_in(self, file: Path, name: str, *, take_control: bool) -> dict[str, Any]:
        importer = bytes(self._workspace.identity.__principal__())
        report = json.loads(self._core.take_in(file, name, importer, take_control))
        try:
            read_notes(report["checkpoint"]["notes"])
        except UsageError:
            self.delete(name)
            raise
        return {**_without_notes(report.pop("checkpoint")), **report}

    def replay(self, height: int | None) -> dict[str, Any]:
        self._require_network()
        if height is None:
            return {"checkpoint": None, "subnets": json.loads(self._core.replay())}
        saved, subnets = json.loads(self._core.reopen(height, self._notes()))
        return {"checkpoint": _without_notes(saved), "subnets": subnets}

    def _notes(self) -> str:
        root = self._workspace.root
        notes: dict[str, Any] = {}
        for environment in Ids(root, None).environments():
            suffix = "" if environment == LOCAL else f"@{environment}"
            records = Ids(root, None, environment).read()
            notes |= {name + suffix: it.plain() for name, it in records.items()}
        return write_notes(notes if control.exists(self._workspace.network_dir) else {})

    def _require_network(self) -> None:
        if not control.exists(self._workspace.network_dir):
            raise UsageError("There is no network yet. `cannery deploy` starts one.")


def _split(name: str) -> tuple[str, str]:
    """A canister of an environment other than `local` is `name@environment` in a checkpoint."""
    found = re.fullmatch(f"(.+)@({ENVIRONMENT_NAME})", name)
    return (found[1], found[2]) if found else (name, LOCAL)


def _of(environment: str, named: Mapping[str, T]) -> dict[str, T]:
    return {_split(name)[0]: it for name, it in named.items() if _split(name)[1] == environment}


def _record(entry: dict[str, Any]) -> Record:
    module, argument = entry.get("module"), entry.get("argument")
    return Record(Principal(entry["id"]), module, argument, bool(entry.get("paused")))


def _without_notes(listed: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in listed.items() if key != "notes"}
