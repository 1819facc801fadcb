"""One student's work on one lesson: reading, editing, deploying and checking."""

import re
import time
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from pydantic import Base64Bytes, BaseModel, Field

from cannery.errors import BuildError, UsageError
from cannery.network.reject import Reject
from cannery.workshop.classroom import markup
from cannery.workshop.classroom.builds import Built
from cannery.workshop.classroom.records import Student
from cannery.workshop.classroom.room import Conflict, Room
from cannery.workshop.lesson import Language, Lesson
from cannery_emulator import legible

Json = dict[str, Any]
Code = Annotated[str, Field(max_length=100_000)]

_LINE = re.compile(r'^main\.py:(\d+)|File "main\.py", line (\d+)')


class Draft(BaseModel):
    code: Code
    revision: int
    """The one that it was made from."""


class Submission(BaseModel):
    code: Code
    language: Language = "python"
    module: Base64Bytes | None = None
    """What the student's own machine has built. `code` is then only for the teacher to read."""
    reinstall: bool = False


class Desk:
    def __init__(self, room: Room, student: Student, lesson: Lesson) -> None:
        self._room = room
        self._student = student
        self._lesson = lesson
        self._work = student.work_on(lesson.name)
        self._language: Language = "python" if "python" in lesson.languages else "rust"

    def open(self) -> Json:
        """All that the page shows of it. Nothing here tells of the solution or of later hints."""
        lesson, work = self._lesson, self._work
        self._save()
        starter = lesson.starter("python") if self._language == "python" else None
        given = {it: lesson.given_files[f"{it}.py"] for it in lesson.given_canisters}
        return {
            "name": lesson.name,
            "title": lesson.title,
            "canister": lesson.canister,
            "text": markup.tree(lesson.text(self._language)),
            "starter": starter,
            "code": starter if work.draft is None else work.draft,
            "revision": work.revision,
            "given": {name: it.decode(errors="replace") for name, it in given.items()},
            "report": work.report,
            **self._hints(self._language),
        }

    def handout(self, wished: Language) -> Json:
        """What a terminal makes a project of."""
        lesson = self._lesson
        language = wished if wished in lesson.languages else self._language
        draft = self._work.draft if language == "python" else None
        return {
            **{it: getattr(lesson, it) for it in ("number", "name", "title", "canister")},
            "language": language,
            "text": lesson.text(language),
            "code": lesson.starter(language) if draft is None else draft,
            "given": {path: b64encode(it).decode() for path, it in lesson.given_files.items()},
        }

    def keep(self, draft: Draft) -> Json:
        work = self._work
        if draft.code != work.draft:  # or else it is a repeat, whose answer was lost
            if draft.revision != work.revision:
                raise Conflict("This code has been changed in another tab, or by the teacher.")
            work.draft, work.revision, work.sent = draft.code, work.revision + 1, None
            self._save()
        return {"revision": work.revision}

    def take_hint(self, language: Language) -> Json:
        self._work.hints = min(self._work.hints + 1, len(self._lesson.hints(language)))
        self._save()
        return self._hints(language)

    async def deploy(self, submission: Submission) -> Json:
        room, lesson, work = self._room, self._lesson, self._work
        await room.network.check_running()
        async with self._turn(submission):
            try:
                built = await self._build(submission)
                modules = {it: room.builds.given(lesson, it) for it in lesson.given_canisters}
                modules[lesson.canister] = built.module
                done = await room.hosting.deploy(
                    self._student, lesson, modules, reinstall=submission.reinstall
                )
            except (BuildError, Reject, UsageError) as error:
                return self._failed(error)
            if work.trouble and work.trouble.stage == "deploy":
                work.trouble = None
            return {"problem": None, "printed": built.printed, **done}

    async def check(self, submission: Submission) -> Json:
        work = self._work
        async with self._turn(submission):
            try:
                built = await self._build(submission)
            except BuildError as error:
                return self._failed(error)
            report = await self._room.builds.check(self._lesson, built.module)
            work.attempts, work.report = work.attempts + 1, report.to_json()
            if failed := next((it for it in report.checks if not it.passed), None):
                work.note_trouble("check", f"{failed.title}\n{failed.explanation}")
            else:
                work.trouble, work.passed_at = None, work.passed_at or time.time()
            return {"problem": None, "report": work.report}

    @asynccontextmanager
    async def _turn(self, submission: Submission) -> AsyncIterator[None]:
        """One at a time for each student, which makes the queues fair."""
        building = self._room.presence[self._student.id].building
        if building.locked():
            raise Conflict("Your last deploy or check is still running.")
        async with building:
            is_draft = submission.code == self._work.draft
            self._work.sent = None if is_draft else (submission.language, submission.code)
            try:
                yield
            finally:
                self._save()

    async def _build(self, submission: Submission) -> Built:
        if submission.module is not None:
            return await self._room.builds.upload(submission.module)
        if submission.language != "python":
            raise BuildError("The server builds only Python. Send the module.")
        return await self._room.builds.python(self._lesson, submission.code.encode())

    def _failed(self, error: Exception) -> Json:
        text = error.message if isinstance(error, Reject) else str(error)
        text = legible.text(legible.without_advice(text), 4000)
        self._work.note_trouble("deploy", text)
        lines = [int(it[1] or it[2]) for it in _LINE.finditer(text)]
        return {"problem": text, "line": lines[-1] if lines else None}

    def _hints(self, language: Language) -> Json:
        hints = self._lesson.hints(language)
        taken = hints[: self._work.hints]
        return {
            "hints": [{"markdown": it, "tree": markup.tree(it)} for it in taken],
            "hints_left": len(hints) - len(taken),
        }

    def _save(self) -> None:
        self._student.lesson = self._lesson.name
        self._room.store.save(self._student)
