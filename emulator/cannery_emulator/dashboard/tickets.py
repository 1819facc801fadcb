"""Lets a browser have the token without putting that in a link.

A link ends up on a projector, in the browser's history and in the list of processes. So it holds
only a ticket, which is good once.
"""

import secrets
from collections import deque

_UNUSED = 64


class Tickets:
    def __init__(self, token: str) -> None:
        self._token = token
        self._unused: deque[bytes] = deque(maxlen=_UNUSED)

    async def issue(self) -> str:
        self._unused.append((ticket := secrets.token_hex(16)).encode())
        return ticket

    def redeem(self, shown: bytes) -> str | None:
        for ticket in self._unused:
            if secrets.compare_digest(shown, ticket):
                self._unused.remove(ticket)
                return self._token
        return None
