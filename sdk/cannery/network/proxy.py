"""Calls with cycles attached, which go through a canister because users cannot attach any."""

import re
import struct
from pathlib import Path
from typing import TYPE_CHECKING

from cannery.candid import NO_ARGUMENTS
from cannery.network import modules
from cannery.network.call import Answer, Exchange
from cannery.network.install import install
from cannery_emulator.values import Principal, RejectCode

if TYPE_CHECKING:
    from cannery.network.client import Client

# An id that no new canister is given, so that using the proxy changes no other canister's id.
PROXY = Principal.from_bytes(bytes.fromhex("00000000ffffffff0101"))
MAX_CYCLES = 2**100

_FUNDS = 2**126
_CODE_IN_TEXT = re.compile(r"(IC0\d{3}): ")


def ensure(client: "Client") -> None:
    if client._module_hash(PROXY) is None:
        request = {"amount": _FUNDS, "specified_id": PROXY}
        client.management.provisional_create_canister_with_cycles(request)
        module = modules.load(Path(__file__).with_suffix(".wat"))
        install(client, PROXY, module, NO_ARGUMENTS, "install")


def wrap(canister: Principal, method: str, arg: bytes, cycles: int) -> bytes:
    callee, name = bytes(canister), method.encode()
    lengths = struct.pack("<II", len(callee), len(name))
    return cycles.to_bytes(16, "little") + lengths + callee + name + arg


class Forwarded:
    """The call to the proxy, with the answer that the proxy was given."""

    def __init__(self, outer: Exchange) -> None:
        self.outer = outer
        self.costs = outer.costs
        self.latency = outer.latency
        self.trace = outer.trace

    def answer(self) -> Answer | None:
        answer = self.outer.answer()
        if not isinstance(answer, bytes):
            return answer
        code, content = answer[0], answer[1:]
        if code == 0:
            return content
        message = content.decode() if content or code != 2 else "The proxy's queue is full."
        if code == RejectCode.CANISTER_REJECT:  # the callee's own words, whatever they look like
            return code, "IC0406", message
        if found := _CODE_IN_TEXT.match(message):
            return code, found[1], message[found.end() :]
        return code, None, message
