"""An instance's HTTPS outcalls: mocked by the client, or in live mode, really made."""

from queue import SimpleQueue
from threading import Thread
from typing import Any

from cannery import Network
from cannery.pocket_ic import wire
from cannery.pocket_ic.errors import Refusal
from cannery_emulator.outcalls import Fetch, Request, fetch

_MAX_REJECT_BYTES = 1024
_AT_ONCE = 64

_Key = tuple[int, int]
"""The subnet's place, and the outcall's id."""


class Outcalls:
    def __init__(self, net: Network) -> None:
        self._net = net
        self._fetching: set[_Key] = set()
        self._fetched: SimpleQueue[tuple[_Key, Fetch]] = SimpleQueue()

    def _waiting(self) -> dict[_Key, Request]:
        requests = ((subnet, Request(*fields)) for subnet, fields in self._net._core.outcalls())
        return {(subnet, it.id): it for subnet, it in requests}

    def describe(self) -> list[dict[str, Any]]:
        return [
            {
                "subnet_id": wire.subnet_id(self._net.subnets[subnet]),
                "request_id": it.id,
                "http_method": it.method,
                "url": it.url,
                "headers": [{"name": name, "value": value} for name, value in it.headers],
                "body": wire.encode(it.body),
                "max_response_bytes": it.max_response_bytes,
                "replication": "NonReplicated" if it.nodes == 1 else "FullyReplicated",
                "pricing_version": "Legacy",
            }
            for (subnet, number), it in self._waiting().items()
            if (subnet, number) not in self._fetching
        ]

    def mock(self, subnet: int, mock: wire.MockHttp) -> None:
        got = [_as_fetch(it) for it in (*mock.additional_responses, mock.response)]
        if (subnet, mock.request_id) not in self._waiting():
            named = f"{mock.subnet_id.subnet_id}, {mock.request_id}"
            raise Refusal(f"InvalidCanisterHttpRequestId(({named}))")
        if len(got) not in (1, nodes := self._net.subnets[subnet].nodes):
            raise Refusal(f"InvalidMockCanisterHttpResponses(({len(got)}, {nodes}))")
        self._net._core.answer_outcall(subnet, mock.request_id, got)

    def make(self) -> None:
        """Hands over the responses that have come, and starts the requests that are new."""
        waiting = self._waiting()
        while not self._fetched.empty():
            key, got = self._fetched.get()
            self._fetching.remove(key)
            if waiting.pop(key, None):  # or it has timed out
                self._net._core.answer_outcall(*key, [got])
        for key, request in waiting.items():
            if key not in self._fetching and len(self._fetching) < _AT_ONCE:
                self._fetching.add(key)
                Thread(target=self._fetch, args=(key, request), daemon=True).start()

    def _fetch(self, key: _Key, request: Request) -> None:
        self._fetched.put((key, fetch(request)))


def _as_fetch(response: wire.Replied | wire.Rejected) -> Fetch:
    if isinstance(response, wire.Replied):
        reply = response.reply
        return reply.status, [(it.name, it.value) for it in reply.headers], reply.body
    code, message = response.reject.reject_code, response.reject.message
    if not 1 <= code <= 6:
        raise Refusal(f"InvalidRejectCode({code})")
    if len(message.encode()) > _MAX_REJECT_BYTES:
        raise Refusal(f"No node reports a reject of more than {_MAX_REJECT_BYTES} bytes.")
    return code, message
