"""Who is in the class, and what is known of each only while the server runs."""

import asyncio
import re
import secrets
import time
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from cannery.errors import CanneryError, UsageError
from cannery.workshop.classroom import names
from cannery.workshop.classroom.builds import Builds
from cannery.workshop.classroom.hosting import Hosting
from cannery.workshop.classroom.network import ClassNetwork
from cannery.workshop.classroom.records import Student, Work, new_token
from cannery.workshop.classroom.store import Store
from cannery.workshop.course import Course
from cannery.workshop.lesson import Lesson
from cannery_emulator.dashboard.views import Missing
from cannery_emulator.values import describe

_CALLS_KEPT = 20


class Conflict(CanneryError):
    """The request is sound, but something else came first."""


@dataclass
class Presence:
    seen_at: float | None = None
    rested_at: float = 0
    """No call of theirs is sent before this, on the monotonic clock."""
    calls: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=_CALLS_KEPT))
    building: asyncio.Lock = field(default_factory=asyncio.Lock)
    querying: asyncio.Lock = field(default_factory=asyncio.Lock)


class Room:
    def __init__(self, store: Store, course: Course, url: str) -> None:
        self.store = store
        self.settings = store.settings
        self.course = course
        self.url = url
        self.network = ClassNetwork(store.folder / "network", store.settings)
        self.hosting = Hosting(store, self.network)
        self.builds = Builds()
        self.presence: defaultdict[str, Presence] = defaultdict(Presence)
        self._by_token = {it.token: it for it in store.students.values() if it.joined_at}

    @property
    def link(self) -> str:
        return f"{self.url}/#join={self.settings.code}"

    def own_link(self, student: Student) -> str:
        return f"{self.url}/#me={student.token}"

    def lesson(self, name: str) -> Lesson:
        if found := next((it for it in self.course.lessons if it.name == name), None):
            return found
        raise Missing(f"The course has no lesson {describe(name)}.")

    def holder_of(self, token: str) -> Student | None:
        return self._by_token.get(token)

    def is_code(self, typed: str) -> bool:
        plain = re.sub(r"[\s-]", "", typed).upper()
        return secrets.compare_digest(plain.encode(errors="replace"), self.settings.code.encode())

    def join(self, typed: str) -> Student:
        student = self._named(name := names.tidy(typed))
        if student and student.joined_at:
            raise Conflict(
                f"Someone has joined as {student.name}. If that was you, ask the teacher for your "
                "own link."
            )
        if not student:
            if self.settings.has_roster:
                raise UsageError(
                    f"{name} is not on the class list. Ask the teacher how it has you."
                )
            if len(self.store.students) >= self.settings.seats:
                raise Conflict("The class is full.")
            self.store.add(student := Student(name=name, cycles=self.settings.cycles))
        self.issue_token(student)
        return student

    def issue_token(self, student: Student) -> None:
        """The last one stops working."""
        self._by_token.pop(student.token, None)
        student.token, student.joined_at = new_token(), student.joined_at or time.time()
        self.store.save(student)
        self._by_token[student.token] = student

    def enrol(self, roster: Iterable[str]) -> None:
        """It replaces an earlier roster. Those who have joined stay."""
        for student in [it for it in self.store.students.values() if not it.joined_at]:
            self.store.remove(student)
        for name in roster:
            if not self._named(name):
                self.store.add(Student(name=name, cycles=self.settings.cycles))

    def remove(self, student: Student) -> None:
        self._by_token.pop(student.token, None)
        self.presence.pop(student.id, None)
        self.store.remove(student)

    async def overview(self, student: Student) -> dict[str, Any]:
        """What the page keeps an eye on."""
        clock, lessons = await self.network.clock(), []
        for it in self.course.lessons:
            work = student.work.get(it.name) or Work()
            progress = {"is_passed": work.passed_at is not None, "revision": work.revision}
            lessons.append({"number": it.number, "name": it.name, "title": it.title, **progress})
        return {
            "id": student.id,
            "name": student.name,
            "link": self.own_link(student),
            "principal": str(student.identity.principal),
            "cycles": str(student.cycles),
            "title": self.course.title,
            "lesson": student.lesson,
            "lessons": lessons,
            "canisters": [it.model_dump() for it in student.deployed()],
            "clock": {key: clock[key] for key in ("is_paused", "halts", "subnets")},
        }

    def labels(self, viewer: Student) -> dict[str, str]:
        """What to call each principal of the class, for one student to read."""
        found = {str(self.settings.identity.principal): "teacher"}
        for student in self._by_token.values():
            whose = "" if student is viewer else f" of {student.name}"
            found[str(student.identity.principal)] = student.name
            found |= {it.id: it.name + whose for it in student.deployed()}
        return found

    def owner_of(self, canister: str) -> Student:
        for student in self._by_token.values():
            if any(it.id == canister and it.lesson for it in student.canisters):
                return student
        raise Missing(f"Nobody in the class has a canister {describe(canister)}.")

    def _named(self, name: str) -> Student | None:
        wanted = names.key(name)
        return next(
            (it for it in self.store.students.values() if names.key(it.name) == wanted), None
        )
