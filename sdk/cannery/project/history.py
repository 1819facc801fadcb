"""A network's past calls: those that it remembers, and those that its log can replay."""

import json
import re
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

from cannery import identity
from cannery.candid import Interface
from cannery.errors import CanneryError, UsageError
from cannery.network.client import Client
from cannery.network.glossary import Glossary
from cannery.network.remote import Connection
from cannery.project.workspace import Workspace
from cannery_emulator import control
from cannery_emulator.folder import Folder
from cannery_emulator.traces import Document
from cannery_emulator.values import Principal, describe

_ALL = 9_999
_CALL_NAME = re.compile("[0-9a-f]{8,64}|[0-9a-z-]{8,63}/[0-9]{1,19}")


class History:
    """Looking never starts the network."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @cached_property
    def net(self) -> Connection | None:
        """`None` while it is stopped."""
        workspace = self._workspace
        is_up = workspace.site.is_connected or control.find(workspace.network_dir)
        return workspace.net if is_up else None

    def recent(self, limit: int = _ALL, canister: Principal | None = None) -> list[dict[str, Any]]:
        """What the running network remembers, newest first."""
        only = f"&canister={canister}" if canister else ""
        calls = self.net._inspect(f"calls?limit={limit}{only}") if self.net else []
        if calls is None:
            raise UsageError(
                f"The network at {self._workspace.site.url} does not tell of its calls. Only one "
                "that Cannery serves does."
            )
        return list(calls)

    def document(
        self, name: str | None = None, profiling: Literal["wasm", "python"] | None = None
    ) -> Document:
        """`name` is a call's id or the start of its request id, and `None` is a user's last call.

        Profiles come only from a replay, so with `profiling` the last call is the last update.
        """
        if name is not None and not _CALL_NAME.fullmatch(name := name.lower()):
            raise UsageError(
                f"{describe(name)} is neither a call's id nor 8 or more digits of a request id. "
                "`cannery trace --list` shows them."
            )
        if profiling:
            self._workspace.require_local("A profile")
        elif self.net and (known := self._remembered(name)):
            if document := self.net._inspect(f"calls/{known}"):
                return self.whole(document)
            name = known
        return self._replay(name, profiling)

    def whole(self, document: Document) -> Document:
        """A replay has far more room for a large tree than the running network has."""
        if not document["complete"] and document["request_id"]:
            with suppress(CanneryError):
                return self._replay(document["request_id"], None)
        return document

    def glossary(self, net: Client | None = None) -> Glossary:
        """`net` is where the call was made, if not on the environment's own network."""
        workspace, net = self._workspace, net or self.net
        canisters = {it: name for name, it in workspace.remembered_ids().items()}
        users = {}
        for name in identity.names():
            with suppress(CanneryError):
                users[identity.principal(name)] = name

        def interface_of(canister: Principal) -> Interface | None:
            if net and (installed := net._interface(canister)):
                return installed
            return workspace.deployed_interface(canisters.get(canister) or str(canister))

        return Glossary((users | canisters | (net._names if net else {})).get, interface_of)

    def _remembered(self, name: str | None) -> str | None:
        calls = self.recent()
        if name is None:
            return next((it["request_id"] for it in calls if it["request_id"]), None)
        found = {it["request_id"] for it in calls if (it["request_id"] or "").startswith(name)}
        if len(found) > 1:
            raise UsageError(f"Several request ids begin with {name}. Give more of it.")
        return found.pop() if found else name if "/" in name else None

    def _replay(self, name: str | None, profiling: Literal["wasm", "python"] | None) -> Document:
        workspace = self._workspace
        if workspace.site.is_connected:
            raise CanneryError(f"The network remembers {f'no call {name}' if name else 'no call'}.")
        if not control.exists(workspace.network_dir):
            raise UsageError("There is no network yet. `cannery deploy` starts one.")
        document: Document = json.loads(Folder(workspace.network_dir).core.trace(name, profiling))
        return document
