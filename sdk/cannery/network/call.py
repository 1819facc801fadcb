"""A call that has been sent, finished or not."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from cannery.network.reject import Reject

if TYPE_CHECKING:
    from cannery.network.bill import Bill
    from cannery.network.client import Client
    from cannery.network.trace import Trace
    from cannery.profiles.profile import Profile
    from cannery_emulator.traces import Document

Answer = bytes | tuple[int, str | None, str]
"""A reply, or a reject's code, error code and message."""

# A trace is made only for a reject that it may explain.
_EXPLAINABLE = "not found", "No consensus"


class Exchange(Protocol):
    """What a network knows of one call. The last three are `None` where it does not tell."""

    def answer(self) -> Answer | None: ...
    def costs(self) -> tuple[int, int] | None: ...
    def latency(self) -> float | None: ...
    def trace(self) -> str | None: ...


class Call:
    """The totals cover the whole tree of calls, as far as it has got."""

    __module__ = "cannery"
    __slots__ = ("_client", "_decode", "_exchange", "_wait")

    def __init__(
        self,
        exchange: Exchange,
        wait: Callable[[Any], None],
        decode: Callable[[bytes], Any],
        client: "Client",
    ) -> None:
        self._exchange = exchange
        self._wait = wait
        self._decode = decode
        self._client = client

    @property
    def done(self) -> bool:
        """Whether there is an answer. Asking runs no round."""
        return self._exchange.answer() is not None

    def result(self) -> Any:
        """Waits for the answer, and returns the reply or raises `Reject`."""
        answer = self._exchange.answer()
        if answer is None:
            self._wait(self._exchange)
            answer = self._exchange.answer()
        if isinstance(answer, bytes):
            return self._decode(answer)
        assert answer
        reject = Reject(*answer, trace=lambda: self.trace)
        if any(sign in reject.message for sign in _EXPLAINABLE):
            for hint in reject.hints:
                reject.add_note(hint)
        raise reject

    @property
    def instructions(self) -> int | None:
        return costs[0] if (costs := self._exchange.costs()) else None

    @property
    def cycles(self) -> int | None:
        """The fees that canisters paid. While calls are open, it includes their prepayments."""
        return costs[1] if (costs := self._exchange.costs()) else None

    @property
    def latency(self) -> float | None:
        """Seconds from submission to the certified reply. A query has none."""
        return self._exchange.latency()

    @property
    def trace(self) -> "Trace | None":
        from cannery.network.trace import from_document

        document = self._document()
        return from_document(document, self._client._glossary()) if document else None

    @property
    def bill(self) -> "Bill | None":
        """`cycles`, by canister and kind of fee."""
        from cannery.network.bill import from_document

        client, document = self._client, self._document()
        return from_document(document, client._glossary(), client._summaries) if document else None

    @property
    def profile(self) -> "Profile | None":
        """`instructions`, by function. The call must have run under `Network.profiling`, or be an
        update that a connection can replay."""
        from cannery.profiles.gather import gather, lacks_profiles

        if not (document := self._document()):
            return None
        if lacks_profiles(document):
            document = self._client._replay_with_profiles(document)
        return gather([document], self._client._glossary())

    def _document(self) -> "Document | None":
        """All that the network tells of the call, in the core's own terms."""
        return json.loads(text) if (text := self._exchange.trace()) else None

    def __repr__(self) -> str:
        return f"<Call, {'answered' if self.done else 'in flight'}>"
