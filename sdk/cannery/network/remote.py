"""A network reached over the IC's HTTP API, with every certificate and signature verified."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from ipaddress import ip_address
from os import PathLike
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from cannery.candid import Interface
from cannery.errors import CanneryError, UsageError
from cannery.files import check_path
from cannery.identity import Identity
from cannery.network.call import Answer, Exchange
from cannery.network.client import Caller, Client, LogRecord, Target, principal_of
from cannery.network.handle import Mode
from cannery_emulator import _native, control
from cannery_emulator.traces import Document, is_replicated
from cannery_emulator.values import Principal, describe, is_text

_FORBIDDEN = "refused the request (403)"


def connect(
    url: str = "http://127.0.0.1:8000",
    *,
    identity: Identity | None = None,
    root_key: bytes | None = None,
    state_dir: str | PathLike[str] | None = None,
) -> "Connection":
    """Calls come from `identity`, or else from the one that `cannery identity` has in use.

    Answers are verified against `root_key`, in DER. Without one, a network on this machine is
    asked for its own, and any other must be mainnet. Faults and moves between subnets are for a
    network's owner, and take the `state_dir` that it is running from.
    """
    return Connection(url, identity or Identity.load(), root_key, state_dir)


class Connection(Client):
    __module__ = "cannery"

    def __init__(
        self,
        url: str,
        identity: Identity,
        root_key: bytes | Literal["mainnet", "fetch"] | None = None,
        state_dir: str | PathLike[str] | None = None,
    ) -> None:
        super().__init__(self._check_caller(identity))
        self.url = url
        if state_dir is not None:
            check_path(state_dir, "`state_dir`")
        self._state_dir = None if state_dir is None else Path(state_dir).absolute()
        is_loopback = _is_loopback(_hostname(url))
        if root_key is None:
            root_key = "fetch" if is_loopback else "mainnet"
        if not isinstance(root_key, bytes) and root_key not in ("mainnet", "fetch"):
            raise UsageError(f"`root_key` is bytes in DER, not {describe(root_key)}.")
        pinned = root_key if isinstance(root_key, bytes) else None
        self._agent = _native.Agent(url, is_loopback, pinned)
        if root_key == "fetch":
            self._agent.fetch_root_key()

    def close(self) -> None:
        """There is nothing to free: the network goes on."""

    def balance(self, canister: Target) -> int:
        status = self.management.canister_status({"canister_id": principal_of(canister)})
        cycles: int = status["cycles"]
        return cycles

    def logs(self, canister: Target) -> list[LogRecord]:
        log = self.management.fetch_canister_logs({"canister_id": principal_of(canister)})
        records = log["canister_log_records"]
        return [LogRecord(it["idx"], it["timestamp_nanos"], it["content"]) for it in records]

    @property
    def _root_subnet(self) -> str | None:
        """Tells one of Cannery's networks from another, as it follows from the root key."""
        return self._facts[0]["id"] if self._facts else None

    def _subnet_id_of(self, canister: Principal) -> Principal:
        return Principal.from_bytes(self._agent.subnet_of(bytes(canister)))

    def _describe_subnets(self) -> list[dict[str, Any]]:
        return list(self._status()["subnets"])

    def _status(self) -> dict[str, Any]:
        return self._inspect("status") or {"subnets": []}

    @cached_property
    def _first_status(self) -> dict[str, Any]:
        return self._status()

    @cached_property
    def _facts(self) -> list[dict[str, Any]]:
        return list(self._first_status["subnets"])

    def _inspect(self, route: str) -> Any:
        """What one of Cannery's own routes says. `None` on another network."""
        body = self._agent.get(f"/_/{route}")
        return json.loads(body) if body and body.startswith((b"{", b"[")) else None

    def _order(self, verb: str, **arguments: Any) -> None:
        running = self._state_dir and control.find(self._state_dir)
        if not (
            self._state_dir and running and urlsplit(running.url).port == urlsplit(self.url).port
        ):
            raise UsageError(
                f"Only the owner of the network at {self.url} can do that. Give `connect` the "
                "`state_dir` that it is running from: in a project, .cannery/network."
            )
        control.order(self._state_dir, verb, **arguments)

    def _check_caller(self, caller: Caller) -> Identity:
        if caller == Principal.anonymous():
            return Identity.anonymous()
        if not isinstance(caller, Identity):
            raise UsageError(
                f"Over HTTP a caller needs a key, and {describe(caller)} is no Identity."
            )
        return caller

    def _key(self) -> _native.Identity:
        return self._check_caller(self._caller())._key

    def _send(
        self,
        mode: Mode,
        caller: Caller,
        canister: Principal,
        method: str,
        arg: bytes,
        via: Principal | None,
    ) -> Exchange:
        key = self._check_caller(caller)._key
        effective = _native.effective_canister(bytes(canister), method, arg)
        if effective is None:
            anywhere = self._facts[0]["last_canister_id"] if self._facts else "aaaaa-aa"
            effective = bytes(via or Principal(anywhere))
        request_id, answer = getattr(self._agent, mode)(
            (key, bytes(canister), effective, method, arg)
        )
        return _Request(self._agent, key, request_id, effective, answer)

    def _wait(self, exchange: "_Request") -> None:
        exchange.answer(wait=True)

    def _metadata(self, canister: Principal, name: str) -> bytes | None:
        try:
            return self._agent.read_canister(self._key(), bytes(canister), ["metadata", name])
        except CanneryError as error:
            if _FORBIDDEN in str(error):  # a private section, and the caller is no controller
                return None
            raise

    def _module_hash(self, canister: Principal) -> bytes | None:
        return self._agent.read_canister(self._key(), bytes(canister), ["module_hash"])

    def _installed_interface(self, canister: Principal) -> Interface | None:
        """Kept once it is known, as asking takes a round trip."""
        self._remember(canister, interface := super()._installed_interface(canister))
        return interface

    def _exists(self, canister: Principal) -> bool:
        if self._facts and self._host_of(canister) is None:
            return False
        return bool(self._agent.read_canister(self._key(), bytes(canister), ["controllers"]))

    def _summaries(self, canisters: Iterable[Principal] | None) -> dict[Principal, Document]:
        if not self._facts:
            raise UsageError(
                f"The network at {self.url} does not tell what its canisters pay. Only one that "
                "Cannery serves does."
            )
        if canisters is None:
            found = [it for subnet in range(len(self._facts)) for it in self._canisters_of(subnet)]
        else:
            found = [self._inspect(f"canisters/{it}") for it in canisters]
        return {Principal(it["id"]): it for it in found if it}

    def _canisters_of(self, subnet: int) -> Iterator[Document]:
        offset, total = 0, 1
        while offset < total:
            page = self._inspect(f"canisters?subnet={subnet}&offset={offset}")
            yield from page["canisters"]
            offset, total = offset + len(page["canisters"]), page["total"]

    def _replay_with_profiles(self, trace: Document) -> Document:
        from cannery_emulator.folder import Folder

        if not (self._state_dir and is_replicated(trace)):
            raise UsageError(
                "A served network's profiles come from its log, which has no queries. For an "
                "update, give `connect` the `state_dir`: in a project, .cannery/network."
            )
        replayed: Document = json.loads(
            Folder(self._state_dir).core.trace(trace["request_id"], "python")
        )
        return replayed

    def _now_ns(self) -> int:
        return max(int(it["now_ns"]) for it in self._describe_subnets())

    def _pass_a_round(self) -> None:
        time.sleep(1)


class _Request:
    def __init__(
        self,
        agent: _native.Agent,
        key: _native.Identity,
        request_id: bytes,
        effective: bytes,
        answer: Answer | None,
    ) -> None:
        self._agent = agent
        self._key = key
        self._id = request_id
        self._effective = effective
        self._answer = answer
        self._trace: str | None = None

    def answer(self, *, wait: bool = False) -> Answer | None:
        if self._answer is None:
            self._answer = self._agent.status(self._key, self._id, self._effective, wait)
        return self._answer

    def trace(self) -> str | None:
        """The network keeps only recent calls, so the last that it told is kept here."""
        body = self._agent.get(f"/_/calls/{self._id.hex()}")
        if body and body.startswith(b"{"):
            self._trace = body.decode()
        return self._trace

    def latency(self) -> float | None:
        trace = json.loads(self.trace() or "{}")
        times: list[int] = [it for key in ("submitted_ns", "answered_ns") if (it := trace.get(key))]
        return (times[1] - times[0]) / 10**9 if len(times) == 2 else None

    def costs(self) -> tuple[int, int] | None:
        if not (text := self.trace()):
            return None
        totals = json.loads(text)
        return totals["instructions"], int(totals["cycles"])


def _hostname(url: str) -> str:
    with suppress(ValueError):  # as from `port`, for one that is out of range
        parts = urlsplit(url if is_text(url) else "")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    raise UsageError(f"{describe(url)} is not a network's address. One is http://127.0.0.1:8000.")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
