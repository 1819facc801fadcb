"""A canister's HTTPS requests, for a test to answer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cannery.errors import UsageError
from cannery_emulator.outcalls import Fetch, Request, as_a_node
from cannery_emulator.values import Principal, RejectCode, describe, is_text, is_whole

if TYPE_CHECKING:
    from cannery.network.local import Network


@dataclass(frozen=True)
class HttpResponse:
    """A `body` of text is sent in UTF-8. `headers` are a mapping, or pairs where names repeat."""

    __module__ = "cannery"

    status: int = 200
    body: bytes | str = b""
    headers: Mapping[str, str] | Iterable[tuple[str, str]] = ()

    def __post_init__(self) -> None:
        if not is_whole(self.status, 100, 999):
            raise UsageError(f"A status is 100 to 999, not {describe(self.status)}.")
        if not (isinstance(self.body, bytes) or is_text(self.body)):
            raise UsageError(f"A body is bytes or text, not {describe(self.body)}.")
        object.__setattr__(self, "headers", _pairs(self.headers))

    def _fetch(self) -> Fetch:
        body = self.body.encode() if isinstance(self.body, str) else self.body
        return self.status, _pairs(self.headers), body


@dataclass(frozen=True)
class HttpFailure:
    """A node got no response. If enough fail alike, the canister gets this as a reject."""

    __module__ = "cannery"

    message: str
    code: int = RejectCode.SYS_TRANSIENT

    def __post_init__(self) -> None:
        if not is_text(self.message):
            raise UsageError(f"A failure's message is text, not {describe(self.message)}.")
        if not is_whole(self.code, 1, 6):
            raise UsageError(f"A reject code is 1 to 6, not {describe(self.code)}.")

    def _fetch(self) -> Fetch:
        return int(self.code), self.message


Reply = HttpResponse | HttpFailure


@dataclass(frozen=True)
class Outcall:
    """Answering one runs the network until it is quiet."""

    __module__ = "cannery"

    id: int
    canister: Principal
    method: str
    url: str
    headers: list[tuple[str, str]]
    body: bytes
    max_response_bytes: int | None
    nodes: int
    """How many make the request: all of the subnet's, or one if it is not replicated."""
    node: int = 0
    """The one that a mock is being asked for."""
    _answer: Callable[[Sequence[Reply]], None] | None = field(
        default=None, repr=False, compare=False
    )

    def respond(self, reply: Reply | Sequence[Reply]) -> None:
        """With one for all the nodes, or a list of one for each."""
        if not self._answer:
            raise UsageError("A mock answers by returning its response.")
        if isinstance(reply, list | tuple) and len(reply) != self.nodes:
            raise UsageError(f"{self.nodes} nodes need a response each, and {len(reply)} have one.")
        self._answer(reply if isinstance(reply, list | tuple) else [reply])  # type: ignore[list-item]

    def fail(self, message: str, code: int = RejectCode.SYS_TRANSIENT) -> None:
        self.respond(HttpFailure(message, code))


def waiting(net: "Network") -> list[Outcall]:
    def outcall(subnet: int, request: Request) -> Outcall:
        def answer(replies: Sequence[Reply]) -> None:
            got = [as_a_node(request, _checked(it)._fetch) for it in replies]
            net._core.answer_outcall(subnet, request.id, got)
            net.settle()

        return _outcall(request, _answer=answer)

    return [outcall(subnet, Request(*fields)) for subnet, fields in net._core.outcalls()]


def for_core(handler: Callable[[Outcall], Reply]) -> Callable[[Any], list[Fetch]]:
    def ask(request: Request, node: int) -> Fetch:
        return as_a_node(request, lambda: _checked(handler(_outcall(request, node=node)))._fetch())

    def mock(fields: Any) -> list[Fetch]:
        request = Request(*fields)
        return [ask(request, node) for node in range(request.nodes)]

    return mock


def _outcall(request: Request, **more: Any) -> Outcall:
    more |= {"canister": Principal.from_bytes(request.canister), "headers": [*request.headers]}
    return Outcall(**request._asdict() | more)


def _checked(reply: object) -> Reply:
    if not isinstance(reply, Reply):
        raise UsageError(
            f"An outcall gets an `HttpResponse` or an `HttpFailure`, not {describe(reply)}."
        )
    return reply


def _pairs(headers: Any) -> list[tuple[str, str]]:
    try:
        pairs = [tuple(it) for it in (headers.items() if isinstance(headers, Mapping) else headers)]
    except TypeError:
        pairs = [()]
    if not all(len(it) == 2 and all(map(is_text, it)) for it in pairs):
        raise UsageError(f"Headers are names and values, both text, not {describe(headers)}.")
    return pairs
