"""A student's calls to the class's canisters. They are signed here, with the student's key."""

import asyncio
import time
from contextlib import nullcontext
from typing import Annotated, Any

from pydantic import BaseModel, Field

from cannery import candid
from cannery.identity import Identity
from cannery.network.glossary import Glossary
from cannery.network.remote import Connection
from cannery.network.trace import from_document
from cannery.workshop.classroom.records import Student
from cannery.workshop.classroom.room import Room
from cannery_emulator import _native, legible
from cannery_emulator.dashboard.calling import shown_answer
from cannery_emulator.dashboard.views import Missing, signature_of
from cannery_emulator.values import Principal

Json = dict[str, Any]

_PATIENCE_SECONDS = 60
_FIRST_POLL_SECONDS, _LAST_POLL_SECONDS = 0.01, 0.4
_OUT_OF_INSTRUCTIONS, _REST_SECONDS = "IC0522", 2
_KEPT_CHARACTERS = 300
_FORGOTTEN = "The network has no trace of that call. It keeps only the latest."


class CallRequest(BaseModel):
    canister: Annotated[str, Field(max_length=63)]
    method: Annotated[str, Field(max_length=1000)]
    arguments: Annotated[str, Field(max_length=100_000)] = "()"
    anonymous: bool = False
    as_update: bool = False


class Calls:
    def __init__(self, room: Room, student: Student) -> None:
        self._room = room
        self._student = student
        self._presence = room.presence[student.id]

    def directory(self) -> list[Json]:
        students = sorted(self._room.store.students.values(), key=lambda it: it.name.casefold())
        return [
            {"id": it.id, "name": it.name, "owner": student.name}
            for student in students
            for it in student.deployed()
        ]

    async def canister(self, canister: str) -> Json:
        """Of a classmate's, only what it takes to call it."""
        is_own = self._room.owner_of(canister) is self._student
        found = await self._room.network.ask("canister", canister=canister)
        private = ("balance", "freezing_threshold", "memory_bytes", "logs") if is_own else ()
        return {key: found[key] for key in ("id", "methods", "module_hash", *private)}

    async def method(self, canister: str, name: str) -> Any:
        self._room.owner_of(canister)
        missing = "The canister has no such method."
        return await self._room.network.ask("method", missing, canister=canister, name=name)

    async def call(self, request: CallRequest) -> Json:
        """The `answer` is `None` if it is long in coming. The trace will have it."""
        room, method = self._room, request.method
        owner, target = room.owner_of(request.canister), bytes(Principal(request.canister))
        interface, queries = await room.hosting.surface(request.canister)
        key = (Identity.anonymous() if request.anonymous else self._student.identity)._key
        is_query = method in queries and not request.as_update

        def send(net: Connection) -> tuple[bytes, Json | None]:
            signature = signature_of(interface, method)
            with candid.about(f"The arguments of {legible.line(method)}"):
                arg = (signature.parse if signature else _native.parse_untyped)(request.arguments)
            post = net._agent.query if is_query else net._agent.submit
            request_id, answer = post((key, target, target, method, arg))
            return request_id, shown_answer(answer, interface, method)

        def poll(net: Connection) -> Json | None:
            return shown_answer(
                net._agent.status(key, request_id, target, False), interface, method
            )

        # One query at a time, so that no student's loops fill the network's workers.
        async with self._presence.querying if is_query else nullcontext():
            await asyncio.sleep(self._presence.rested_at - time.monotonic())
            request_id, answer = await room.network.run(send)
        line = self._note(request, owner, request_id)
        pause, deadline = _FIRST_POLL_SECONDS, time.monotonic() + _PATIENCE_SECONDS
        while answer is None and time.monotonic() < deadline:
            await asyncio.sleep(pause)
            pause, answer = min(2 * pause, _LAST_POLL_SECONDS), await room.network.run(poll)
        if answer and answer.get("code") == _OUT_OF_INSTRUCTIONS:
            self._rest()
        line["answer"] = answer and answer | {"text": answer["text"][:_KEPT_CHARACTERS]}
        return {"request_id": request_id.hex(), "answer": answer}

    async def diagram(self, request_id: str) -> Json:
        self._check_own(request_id)
        found: Json = await self._room.network.ask("call", _FORGOTTEN, name=request_id)
        labels = self._room.labels(self._student)
        return found | {"names": {it: labels[it] for it in found["lanes"] if it in labels}}

    async def trace(self, request_id: str) -> Json:
        """As a terminal shows it."""
        self._check_own(request_id)
        document = await self._room.network.get(f"calls/{request_id}", _FORGOTTEN)
        labels = self._room.labels(self._student)

        def draw(net: Connection) -> str:
            glossary = Glossary(lambda it: labels.get(str(it)), net._installed_interface)
            return str(from_document(document, glossary) or "")

        totals = {key: document[key] for key in ("instructions", "cycles")}
        return totals | {"text": await self._room.network.run(draw)}

    def _rest(self) -> None:
        """Whoever loops again and again gets a small share of the machine."""
        self._presence.rested_at = max(self._presence.rested_at, time.monotonic()) + _REST_SECONDS

    def _note(self, request: CallRequest, owner: Student, request_id: bytes) -> Json:
        name = next(it.name for it in owner.canisters if it.id == request.canister)
        line = {
            "request_id": request_id.hex(),
            "at": time.time(),
            "canister": name if owner is self._student else f"{name} of {owner.name}",
            "method": legible.line(request.method, _KEPT_CHARACTERS),
            "arguments": legible.line(request.arguments, _KEPT_CHARACTERS),
            "answer": None,
        }
        self._presence.calls.appendleft(line)
        return line

    def _check_own(self, request_id: str) -> None:
        if not any(it["request_id"] == request_id for it in self._presence.calls):
            raise Missing("That is not one of your latest calls.")
