"""What the teacher sees and orders. These change with the page, as the dashboard's do."""

import time
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import segno
from pydantic import Field, validate_call

from cannery.errors import UsageError
from cannery.workshop.classroom import export
from cannery.workshop.classroom.records import Student, Work
from cannery.workshop.classroom.room import Room
from cannery_emulator.orders import Order

Json = dict[str, Any]

_NETWORK_ORDERS = "pause", "resume", "step", "advance", "inject", "heal"
_STUCK_TIMES = 3
_STUCK_SECONDS = 300


class Board:
    def __init__(self, room: Room) -> None:
        self._room = room

    def orders(self) -> dict[str, Order]:
        own: list[Callable[..., Any]] = [
            *(self.board, self.invitation, self.student, self.results),
            *(self.top_up, self.reset, self.new_link, self.remove),
        ]
        passed_on = {it: partial(self._room.network.order, it) for it in _NETWORK_ORDERS}
        return {**passed_on, **{it.__name__: validate_call(it) for it in own}}

    async def board(self) -> Json:
        room = self._room
        students = sorted(room.store.students.values(), key=lambda it: it.name.casefold())
        return {
            "title": room.course.title,
            "lessons": [
                {"number": it.number, "name": it.name, "title": it.title}
                for it in room.course.lessons
            ],
            "students": [self._row(it) for it in students],
            "clock": await room.network.clock(),
            "subnets": (await room.network.ask("network"))["subnets"],
        }

    async def invitation(self) -> Json:
        room = self._room
        squares = [list(row) for row in segno.make(room.link, micro=False).matrix]
        return {"link": room.link, "url": room.url, "code": room.settings.code, "qr": squares}

    async def student(self, student: str) -> Json:
        found = self._find(student)
        code = {}
        for lesson in self._room.course.lessons:
            work = found.work.get(lesson.name) or Work()
            written = work.sent or (work.draft is not None and ("python", work.draft))
            code[lesson.name] = {
                "language": written[0] if written else None,
                "code": written[1] if written else None,
                "trouble": work.trouble and work.trouble.text,
            }
        now = time.time()
        calls = [it | {"ago": now - it["at"]} for it in self._room.presence[found.id].calls]
        return self._row(found) | {"code": code, "calls": calls}

    async def results(self) -> str:
        return export.as_csv(export.rows(self._room.course, self._room.store.students.values()))

    async def top_up(self, student: str, cycles: Annotated[int, Field(gt=0, le=10**18)]) -> None:
        """A canister that has run low gets its share at once."""
        found = self._find(student)
        await self._room.network.check_running()
        async with self._room.presence[found.id].building:
            found.cycles += cycles
            self._room.store.save(found)
            await self._room.hosting.fund_all(found)

    async def reset(self, student: str, with_work: bool = False) -> None:
        room, found = self._room, self._find(student)
        await room.network.check_running()
        async with room.presence[found.id].building:
            for canister in found.deployed():
                await room.hosting.empty(found, canister)
            found.cycles = room.settings.cycles
            if with_work:
                # A page that still shows the old code sees by the revision that it is gone.
                for name, work in found.work.items():
                    found.work[name] = Work(revision=work.revision + 1)
            room.store.save(found)

    async def new_link(self, student: str) -> str:
        self._room.issue_token(found := self._find(student))
        return self._room.own_link(found)

    async def remove(self, student: str) -> None:
        """A name on the roster is free to be taken again."""
        room, found = self._room, self._find(student)
        await self.reset(student)
        room.remove(found)
        if room.settings.has_roster and found.joined_at:
            room.store.add(Student(name=found.name, cycles=room.settings.cycles))

    def _row(self, student: Student) -> Json:
        now, seen_at = time.time(), self._room.presence[student.id].seen_at
        current = student.work.get(student.lesson or "")
        trouble = current and current.trouble
        return {
            "id": student.id,
            "name": student.name,
            "has_joined": student.joined_at is not None,
            "away_seconds": seen_at and now - seen_at,
            "lesson": student.lesson,
            "cycles": str(student.cycles),
            "canisters": len(student.deployed()),
            "work": {
                name: {"is_passed": bool(it.passed_at), "attempts": it.attempts, "hints": it.hints}
                for name, it in student.work.items()
            },
            "trouble": trouble
            and {
                "text": trouble.text[:300],
                "times": trouble.times,
                "seconds": now - trouble.since,
                "is_stuck": trouble.times >= _STUCK_TIMES or now - trouble.since > _STUCK_SECONDS,
            },
        }

    def _find(self, student: str) -> Student:
        if student not in self._room.store.students:
            raise UsageError("There is no such student.")
        return self._room.store.students[student]
