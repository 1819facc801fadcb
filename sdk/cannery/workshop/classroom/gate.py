"""Turns requests away before their bodies are read: the unknown, the too large and the too many."""

import asyncio
import time
from collections import Counter, OrderedDict

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from cannery.workshop.classroom.client import MOST_UPLOAD_MIB
from cannery.workshop.classroom.room import Room

STUDENTS = "/api/v1/me"

_BURST_SECONDS = 4
_AT_ONCE = 8
_KEYS_KEPT = 10_000
# A refusal is slow, so that whoever asks again at once cannot keep the server busy.
REFUSAL_SECONDS = 1


class Buckets:
    """Each key may do something `burst` times at once, and `rate` times a second for ever."""

    def __init__(self, rate: float, burst: float) -> None:
        self._rate = rate
        self._burst = burst
        self._levels: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def has_room(self, key: str) -> bool:
        return self._level(key) >= 1

    def take(self, key: str) -> None:
        self._levels[key] = self._level(key) - 1, time.monotonic()
        self._levels.move_to_end(key)
        if len(self._levels) > _KEYS_KEPT:
            self._levels.popitem(last=False)

    def _level(self, key: str) -> float:
        level, at = self._levels.get(key, (self._burst, 0))
        return min(level + (time.monotonic() - at) * self._rate, self._burst)


class Gate:
    """Middleware. A student's routes find the student in `scope["student"]`."""

    def __init__(self, app: ASGIApp, room: Room) -> None:
        self._app = app
        self._room = room
        self._requests = Buckets(room.settings.rate, room.settings.rate * _BURST_SECONDS + _AT_ONCE)
        self._under_way: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return None
        headers, path = Headers(scope=scope), scope["path"]
        token = headers.get("authorization", "").removeprefix("Bearer ")
        student = self._room.holder_of(token) if path.startswith(STUDENTS) else None
        most = 4096
        if student:
            # In base64, and with the source beside it.
            most = MOST_UPLOAD_MIB * 3 << 19 if path.endswith(("/deploy", "/check")) else 1 << 20

        if path.startswith(STUDENTS) and not student:
            refusal = 401, "The class does not know you. Join it, or ask the teacher for your link."
        elif "transfer-encoding" in headers:
            refusal = 411, "A request must say how long it is."
        elif int(headers.get("content-length", 0)) > most:
            refusal = 413, "The request is too large."
        elif not student:
            return await self._app(scope, receive, send)
        elif not self._requests.has_room(student.id) or self._under_way[student.id] >= _AT_ONCE:
            refusal = 429, "You are sending too many requests. Wait a moment."
        else:
            self._requests.take(student.id)
            self._room.presence[student.id].seen_at = time.time()
            self._under_way[student.id] += 1
            try:
                return await self._app({**scope, "student": student}, receive, send)
            finally:
                self._under_way[student.id] -= 1
        await asyncio.sleep(REFUSAL_SECONDS)
        return await PlainTextResponse(refusal[1], refusal[0])(scope, receive, send)
