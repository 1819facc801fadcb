"""PocketIC's operations on one `Network`. Each returns what its response has in JSON."""

import itertools
import json
import sys
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from cannery import Call, Principal, Reject, UsageError
from cannery.network.install import wait_out_debt
from cannery.pocket_ic import snapshots, wire
from cannery.pocket_ic.blobs import MAX_BLOB_BYTES, Blob
from cannery.pocket_ic.config import open_network
from cannery.pocket_ic.errors import Refusal, reject_response, unsupported
from cannery.pocket_ic.outcalls import Outcalls
from cannery.pocket_ic.state_dir import StateDir
from cannery.pocket_ic.topology import Topology
from cannery_emulator.legible import printable
from cannery_emulator.link import Endpoint

_MAX_ROUNDS = 100
_MAX_ANSWERS_KEPT = 10_000

Json = dict[str, Any]


class _Message(NamedTuple):
    sender: Principal
    call: Call


class Instance:
    def __init__(self, config: wire.InstanceConfig) -> None:
        with ExitStack() as held:
            path = config.state_dir
            self._state_dir = None if path is None else held.enter_context(StateDir(Path(path)))
            saved = self._state_dir.saved() if self._state_dir else None
            self.net = held.enter_context(open_network(config, saved, self._print))
            self._held = held.pop_all()
        self.topology = Topology(self.net)
        self._outcalls = Outcalls(self.net)
        self._next_round_ns = 0
        self._numbers = itertools.count()
        self._messages: dict[bytes, _Message] = {}

    def close(self) -> None:
        with self._held:
            if self._state_dir:
                self.net.tick()  # Only a round records the time.
                self._state_dir.save(self.net)

    def _print(self, canister: Principal, text: bytes) -> None:
        seconds, nanoseconds = divmod(self.net.time_ns, 10**9)
        time = f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}.{nanoseconds:09} UTC"
        with suppress(OSError):  # The client that started the server may have gone.
            line = f"{time}: [Canister {canister}] {text.decode(errors='replace')}"
            print(printable(line), file=sys.stderr, flush=True)

    def get_topology(self) -> Json:
        return self.topology.describe()

    def pub_key(self, request: wire.SubnetId) -> list[int]:
        return list(self.net._core.public_key(self.topology.place_of(request.subnet_id)))

    @property
    def time_ns(self) -> int:
        return max(self.net.time_ns, self._next_round_ns)

    def get_time(self) -> Json:
        return {"nanos_since_epoch": self.time_ns}

    def set_time(self, request: wire.Time) -> None:
        self._move_clock(request.nanos_since_epoch)

    def set_certified_time(self, request: wire.Time) -> None:
        self._move_clock(request.nanos_since_epoch, certify=True)

    def _move_clock(self, time_ns: int, *, certify: bool = False) -> None:
        if time_ns < self.time_ns:
            raise Refusal(f"SettingTimeIntoPast(({self.time_ns}, {time_ns}))")
        if time_ns > self.time_ns:
            # A round adds 1 ns, but the first after a plain `set_time` has the very time set.
            self.net._core.jump(time_ns - self.net.time_ns - (0 if certify else 1), certify)
            self._next_round_ns = time_ns

    def catch_up(self, host_ns: int) -> None:
        """A clock that a test has set ahead of the host's stays ahead."""
        self._move_clock(max(host_ns, self.time_ns), certify=True)

    def make_progress(self, elapsed_ns: int) -> None:
        self._move_clock(self.time_ns + elapsed_ns)
        self.net.tick()
        self._outcalls.make()

    def serve(self, endpoint: Endpoint, name: bytes, body: bytes) -> tuple[int, bytes]:
        return self.net._run(self.net._core.serve, endpoint, name, body)

    def tick(self, request: wire.Tick) -> None:
        if request.blockmakers:
            raise unsupported("`blockmakers`")
        self.net.tick()

    def query(self, request: wire.Call) -> Json:
        _, via = self.topology.route(request)
        return _result(self._send("query", request, via), is_certified=False)

    def submit_ingress_message(self, request: wire.Call) -> Json:
        subnet, via = self.topology.route(request)
        try:
            call = self._send("submit", request, via)
        except UsageError as error:
            raise Refusal(f'BadIngressMessage("Request is too large. {error}")') from None
        if call.done:
            return _result(call, is_certified=False)
        if len(self._messages) >= 2 * _MAX_ANSWERS_KEPT:
            answered = [key for key, it in self._messages.items() if it.call.done]
            for key in answered[:-_MAX_ANSWERS_KEPT]:
                del self._messages[key]
        message_id = next(self._numbers).to_bytes(32)
        self._messages[message_id] = _Message(request.sender, call)
        effective = {"SubnetId": wire.subnet_id(subnet)["subnet_id"]}
        return {"Ok": {"effective_principal": effective, "message_id": wire.encode(message_id)}}

    def _send(self, mode: str, request: wire.Call, via: Principal) -> Call:
        info = request.sender_info and (request.sender_info.info, bytes(request.sender_info.signer))
        parties = bytes(request.sender), bytes(request.canister_id)
        sent = *parties, request.method, request.payload, bytes(via), info
        return Call(
            self.net._run(getattr(self.net._core, mode), sent), self.net._wait, bytes, self.net
        )

    def await_ingress_message(self, request: wire.MessageId) -> Json:
        name = f"0x{request.message_id.hex()}"
        if not (message := self._messages.get(request.message_id)):
            raise Refusal(f'BadIngressMessage("This instance knows of no ingress {name}.")')
        for _ in range(_MAX_ROUNDS):
            if message.call.done:
                return _result(message.call, is_certified=True)
            self.net.tick()
        raise Refusal(
            f'BadIngressMessage("Failed to answer to ingress {name} after {_MAX_ROUNDS} rounds.")'
        )

    def ingress_status(self, request: wire.IngressStatus) -> Json | None:
        if not (message := self._messages.get(request.raw_message_id.message_id)):
            return None
        caller = request.raw_caller
        if getattr(caller, "principal_id", caller) not in (None, message.sender):
            raise Refusal("The user tries to access Request ID not signed by the caller.", 403)
        return _result(message.call, is_certified=True) if message.call.done else None

    def get_subnet(self, request: wire.CanisterId) -> Json | None:
        if not self.net._exists(request.canister_id):
            return None
        return wire.subnet_id(self.net.subnet_of(request.canister_id))

    def get_controllers(self, request: wire.CanisterId) -> list[Json]:
        controllers = self.net._read(self.net._core.controllers, self._existing(request))
        return [{"principal_id": wire.encode(it)} for it in controllers]

    def get_cycles(self, request: wire.CanisterId) -> Json:
        return {"cycles": self.net.balance(self._existing(request))}

    def add_cycles(self, request: wire.AddCycles) -> Json:
        self.net._core.add_cycles(bytes(self._existing(request)), request.amount)
        return self.get_cycles(request)

    def get_stable_memory(self, request: wire.CanisterId) -> Json:
        canister = self._installed(request)
        if (size := self.net._summaries([canister])[canister]["stable_bytes"]) > MAX_BLOB_BYTES:
            raise Refusal(
                f"The stable memory has {size:,} bytes, and a blob at most {MAX_BLOB_BYTES:,}. "
                "Download a snapshot instead."
            )
        memory = self.net._read(self.net._core.stable_memory, canister)
        return {"blob": wire.encode(memory)}

    def set_stable_memory(self, request: wire.CanisterId, blob: Blob) -> None:
        self.net._core.set_stable_memory(bytes(self._installed(request)), blob.unpack())

    def get_canister_http(self) -> list[Json]:
        return self._outcalls.describe()

    def mock_canister_http(self, request: wire.MockHttp) -> None:
        self._outcalls.mock(self.topology.place_of(request.subnet_id.subnet_id), request)

    def canister_snapshot_download(self, request: wire.SnapshotDownload) -> None:
        order = partial(self._order, request)
        snapshots.download(order, request.snapshot_id, Path(request.snapshot_dir))

    def canister_snapshot_upload(self, request: wire.SnapshotUpload) -> Json:
        replace = request.replace_snapshot.snapshot_id if request.replace_snapshot else None
        made = snapshots.upload(partial(self._order, request), replace, Path(request.snapshot_dir))
        return {"snapshot_id": wire.encode(made)}

    def _order(self, request: wire.SnapshotTransfer, method: str, **fields: object) -> Any:
        fields["canister_id"] = request.canister_id.canister_id
        try:
            with self.net.caller(request.sender.principal_id):
                return wait_out_debt(self.net, method, fields).result()
        except Reject as reject:
            raise Refusal(f"CanisterSnapshotError({json.dumps(reject.message)})") from None

    def _existing(self, request: wire.CanisterId) -> Principal:
        if not self.net._exists(request.canister_id):
            raise Refusal(f"CanisterNotFound(CanisterId({request.canister_id}))")
        return request.canister_id

    def _installed(self, request: wire.CanisterId) -> Principal:
        if self.net._module_hash(self._existing(request)) is None:
            raise Refusal(f"CanisterIsEmpty(CanisterId({request.canister_id}))")
        return request.canister_id


def _result(call: Call, *, is_certified: bool) -> Json:
    try:
        return {"Ok": wire.encode(call.result())}
    except Reject as reject:
        return {"Err": reject_response(reject, is_certified=is_certified)}
