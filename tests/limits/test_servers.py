"""Requests far past a limit, to a served network and to `cannery-pocket-ic` on loopback."""

import json
import re
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cbor2
import pytest

from cannery_emulator import control
from limits.capped import PEAK_MIB, cap
from support import envelopes, load, pocket_ic
from support.served import serving
from support.shorthand import MIB, canister_id

MANY = 100_000
KEY, DELEGATE = envelopes.Key(), envelopes.Key()
CANISTER = canister_id(0)
API = f"/api/v2/canister/{CANISTER}"
CALL = {"canister_id": bytes(CANISTER), "method_name": "it", "arg": b""}
CONTENT = b"\xa1" + cbor2.dumps("content")
EXBI = (2**60).to_bytes(8)


class Server(NamedTuple):
    port: int
    pids: list[int]

    def answer(self, pieces):
        """The status and the body. A server may answer, and hang up, before all has been sent."""
        with socket.create_connection(("127.0.0.1", self.port), 120) as connection:
            with suppress(ConnectionError):
                for piece in pieces:
                    connection.sendall(piece)
            with connection.makefile("rb") as reply:
                status, length = int(reply.readline().split()[1]), 0
                while header := reply.readline().strip().lower():
                    if header.startswith(b"content-length:"):
                        length = int(header.partition(b":")[2])
                return f"{status} {reply.read(length).decode(errors='replace')}"

    def peak_mib(self):
        texts = (Path(f"/proc/{pid}/status").read_text() for pid in self.pids)
        return max(int(re.search(r"VmHWM:\s*(\d+)", it)[1]) for it in texts) >> 10


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("limits")) as served:
        pids = [control.find(served.folder).pid, served.subnets()[0]["pid"]]
        for pid in pids:
            cap(pid)
        yield Server(served.http.base_url.port, pids)


@pytest.fixture(scope="module")
def pic(tmp_path_factory):
    with pocket_ic.serving(tmp_path_factory.mktemp("limits"), "--ttl", 3600) as server:
        cap(server.process.pid)
        yield Server(server.http.base_url.port, [server.process.pid])


def post(path, body):
    return [load.post(path, body)]


def head(path, *headers):
    return "\r\n".join([f"POST {path} HTTP/1.1", "host: 127.0.0.1", *headers, "\r\n"]).encode()


def declared(path):
    return [head(path, f"content-length: {2**50}")]


def streamed(path):
    """More than a server may hold, of no stated length."""
    piece = b"%x\r\n%s\r\n" % (MIB, bytes(MIB))
    return [head(path, "transfer-encoding: chunked"), *[piece] * (PEAK_MIB + 20), b"0\r\n\r\n"]


def signed(kind, fields=CALL, **outer):
    body = envelopes.envelope(envelopes.content(kind, KEY, **fields), KEY, **outer)
    return post(f"{API}/{kind}", body)


def instance(subnets):
    config = {"subnet_config_set": {"application": subnets}}
    return post("/instances", json.dumps(config).encode())


GATEWAY = {
    "a body said to have a pebibyte": (lambda: declared(f"{API}/call"), "413"),
    "a body without end": (lambda: streamed(f"{API}/call"), "413"),
    "a page's body without end": (lambda: streamed(f"/?canisterId={CANISTER}"), "413"),
    "a ticket without end": (lambda: streamed("/_/dashboard/enter"), "403"),
    "a URL of a mebibyte": (lambda: post("/" + "x" * MIB, b""), "4(00|14|31)"),
    "nested CBOR": (
        lambda: post(f"{API}/call", b"\xa1\x61x" + b"\x81" * MIB),
        "400 .* recursion limit",
    ),
    "nested tags": (lambda: post(f"{API}/call", b"\xd9\xd9\xf7" * MANY), "400 .* recursion limit"),
    "an argument said to have an exbibyte": (
        lambda: post(f"{API}/call", CONTENT + b"\xa1\x63arg\x5b" + EXBI),
        "400 .* EOF",
    ),
    "paths said to be as many": (
        lambda: post(f"{API}/read_state", CONTENT + b"\xa1\x65paths\x9b" + EXBI),
        "400 .* EOF",
    ),
    "many paths": (lambda: signed("read_state", {"paths": [[]] * MANY}), "400 .* 1000 paths"),
    "many labels": (lambda: signed("read_state", {"paths": [[b""] * MANY]}), "400 .* 127 labels"),
    "a nonce of a mebibyte": (
        lambda: signed("call", CALL | {"nonce": bytes(MIB)}),
        "400 .* 32 bytes",
    ),
    "many delegations": (
        lambda: signed("call", sender_delegation=[KEY.delegate(DELEGATE)] * 5_000),
        "400 .* 20 delegations",
    ),
    "many targets": (
        lambda: signed("call", sender_delegation=[KEY.delegate(DELEGATE, targets=[b""] * MANY)]),
        "400 .* 1000 targets",
    ),
}
POCKET_IC = {
    "JSON without end": (lambda: streamed("/instances"), "413"),
    "nested JSON": (lambda: post("/instances", b"[" * MIB), "400 .* recursion limit"),
    "a blob said to have a pebibyte": (lambda: declared("/blobstore"), "413"),
    "many subnets": (lambda: instance([pocket_ic.NEW] * 10_000), "400 .* 31"),
}


@pytest.mark.parametrize("name", GATEWAY)
def test_the_gateway_refuses_in_little_memory(gateway, name):
    request, refusal = GATEWAY[name]
    assert re.match(refusal, gateway.answer(request()))
    assert gateway.peak_mib() < PEAK_MIB


@pytest.mark.parametrize("name", POCKET_IC)
def test_pocket_ics_server_refuses_in_little_memory(pic, name):
    request, refusal = POCKET_IC[name]
    assert re.match(refusal, pic.answer(request()))
    assert pic.peak_mib() < PEAK_MIB
