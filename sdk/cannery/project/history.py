"""A network's past calls: those that it remembers, and those that its log can replay."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from typing import Literal

from cannery import identity
from cannery.candid import Interface
from cannery.errors import CanneryError, UsageError
from cannery.network.client import Client
from cannery.network.glossary import Glossary
from cannery.network.remote import Connection
from cannery.project.workspace import Workspace
from cannery_emulator import _native, control
from cannery_emulator.folder import Folder
from cannery_emulator.traces import Document
from cannery_emulator.values import Principal, describe

_ALL = 9_999
_UNTOLD = {"kind": "update"} | dict.fromkeys(
    ["outcome", "error_code", "calls", "instructions", "cycles"]
)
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

    def recent(self, limit: int, canister: Principal | None, *, tasks: bool) -> list[Document]:
        """Newest first. The log adds what the network has forgotten, without how it went."""
        headlines = [it for it in self._headlines(canister) if tasks or it["kind"] != "task"]
        calls = {it["id"]: self._with_totals(it) for it in headlines[:limit]}
        if len(calls) < limit and not self._workspace.site.is_connected:
            for logged in json.loads(self._folder().calls(_ALL if canister else limit)):
                if canister is None or logged["canister"] == str(canister):
                    calls.setdefault(logged["id"], logged | _UNTOLD)
        return sorted(calls.values(), key=lambda it: -it["time_ns"])[:limit]

    def document(
        self,
        name: str | None = None,
        profiling: Literal["wasm", "python"] | None = None,
        *,
        kinds: Collection[str] = ("update", "query"),
    ) -> Document:
        """`name` is a call's id or the start of its request id, and `None` the last of `kinds`.

        Profiles come only from a replay, so with `profiling` the last call is the last update.
        """
        if name is not None and not _CALL_NAME.fullmatch(name := name.lower()):
            raise UsageError(
                f"{describe(name)} is neither a call's id nor 8 or more digits of a request id. "
                "`cannery trace --list` shows them."
            )
        if profiling:
            self._workspace.require_local("A profile")
        elif self.net and (known := self._remembered(name, kinds)):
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

        deployed = dict(net._names.items()) if net else {}
        return Glossary((users | canisters | deployed).get, interface_of)

    def _headlines(self, canister: Principal | None = None) -> list[Document]:
        only = f"&canister={canister}" if canister else ""
        calls = self.net._inspect(f"calls?limit={_ALL}{only}") if self.net else []
        if calls is None:
            raise UsageError(
                f"The network at {self._workspace.site.url} does not tell of its calls. Only one "
                "that Cannery serves does."
            )
        return list(calls)

    def _with_totals(self, headline: Document) -> Document:
        """A headline counts only what the call's own subnet saw."""
        assert self.net
        if headline["calls"] > 1 and (whole := self.net._inspect(f"calls/{headline['id']}")):
            totals = {key: whole[key] for key in ("instructions", "cycles")}
            headline = headline | totals | {"calls": len(whole["calls"])}
        return headline | {"cycles": int(headline["cycles"])}

    def _remembered(self, name: str | None, kinds: Collection[str]) -> str | None:
        calls = [it for it in self._headlines() if it["request_id"]]
        if name is None:
            return next((it["request_id"] for it in calls if it["kind"] in kinds), None)
        found: set[str] = {it["request_id"] for it in calls if it["request_id"].startswith(name)}
        if len(found) > 1:
            raise UsageError(f"Several request ids begin with {name}. Give more of it.")
        return found.pop() if found else name

    def _replay(self, name: str | None, profiling: Literal["wasm", "python"] | None) -> Document:
        if self._workspace.site.is_connected:
            raise CanneryError(f"The network remembers {f'no call {name}' if name else 'no call'}.")
        document: Document = json.loads(self._folder().trace(name, profiling))
        return document

    def _folder(self) -> _native.Folder:
        if not control.exists(self._workspace.network_dir):
            raise UsageError("There is no network yet. `cannery deploy` starts one.")
        return Folder(self._workspace.network_dir).core
