"""Messages between canisters, held up for a test to decide about."""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self

from cannery.network.reject import Reject
from cannery_emulator.values import Principal

if TYPE_CHECKING:
    from cannery.network.local import Network


class Hold:
    """It lasts until it is lifted, or to the end of a `with` block."""

    def __init__(self, net: "Network", number: int) -> None:
        self._net = net
        self._number = number

    def lift(self) -> None:
        """What it holds goes on in the next round."""
        self._net._core.lift(self._number)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.lift()


@dataclass(frozen=True)
class Message:
    """A request or a reply in transit. Deciding about it runs the network until it is quiet.

    Requests from one canister to another keep their order, so one that is released waits for any
    before it that is still held.
    """

    __module__ = "cannery"

    sender: Principal
    receiver: Principal
    method: str | None
    """`None` for a reply."""
    payload: bytes | None
    """The argument or the reply. `None` for a reject."""
    error: Reject | None
    cycles: int
    is_bounded: bool
    _name: str = field(repr=False)
    _net: "Network" = field(repr=False, compare=False)

    def release(self) -> None:
        self._decide("release")

    def reject(self) -> None:
        """Turns a request back, as if its callee's queue were full."""
        self._decide("reject")

    def time_out(self) -> None:
        """Gives the caller of a bounded wait `SYS_UNKNOWN`. A request still goes to its callee."""
        self._decide("time_out")

    def _decide(self, fate: Literal["release", "reject", "time_out"]) -> None:
        self._net._core.decide(self._name, fate)
        self._net.settle()


def held(net: "Network") -> list[Message]:
    return [_message(net, it) for it in json.loads(net._core.held())]


def _message(net: "Network", entry: dict[str, Any]) -> Message:
    return Message(
        sender=Principal(entry["sender"]),
        receiver=Principal(entry["receiver"]),
        method=entry["method"],
        payload=None if entry["payload"] is None else bytes.fromhex(entry["payload"]),
        error=entry["reject"] and Reject(*entry["reject"]),
        cycles=int(entry["cycles"]),
        is_bounded=entry["is_bounded"],
        _name=entry["name"],
        _net=net,
    )
