"""The folder in which a student works on one lesson."""

import json
import uuid
from dataclasses import dataclass
from pathlib import Path

from pydantic import NonNegativeInt

from cannery.errors import ProjectError
from cannery.files import write_atomically
from cannery.folders import create_folder
from cannery.project.document import read_json
from cannery.workshop.checking import check_module
from cannery.workshop.course import MANIFEST, OWN_COURSE, Course, load_course
from cannery.workshop.layout import build_in, project_files
from cannery.workshop.lesson import Language, Lesson
from cannery.workshop.results import Report
from cannery.workshop.stored import VERSION, Versioned, validate

RECORD = "workshop.json"


class _Record(Versioned):
    course: str | None = None
    """Its folder, unless it is Cannery's own, which moves with the installation."""
    lesson: str
    language: Language
    hints: NonNegativeInt = 0


@dataclass
class Work:
    folder: Path
    course: Course
    lesson: Lesson
    language: Language
    hints_taken: int = 0

    @property
    def canister(self) -> str:
        return self.lesson.canister

    def take_hint(self) -> tuple[list[str], int]:
        """All that have been taken, with one more if there is one, and how many are left."""
        hints = self.lesson.hints(self.language)
        self.hints_taken = min(self.hints_taken + 1, len(hints))
        write_atomically(self.folder / RECORD, self._record())
        return hints[: self.hints_taken], len(hints) - self.hints_taken

    def check(self) -> Report:
        return check_module(self.lesson, build_in(self.folder, self.canister))

    def _record(self) -> bytes:
        record = _Record(
            version=VERSION,
            course=None if self.course.folder == OWN_COURSE else str(self.course.folder),
            lesson=self.lesson.name,
            language=self.language,
            hints=self.hints_taken,
        )
        return f"{json.dumps(record.model_dump(), indent=2)}\n".encode()


def begin(
    course: Course, lesson: Lesson, language: Language, folder: Path, *, solved: bool = False
) -> Work:
    """Writes the starter, or the solution, as a project in a new or empty folder."""
    code = lesson.solution(language) if solved else lesson.starter(language)
    work = Work(folder, course, lesson, language)
    files = project_files(course._cargo_files, lesson, language, code, tag=uuid.uuid4().hex[:8])
    create_folder(folder, {**files, RECORD: work._record()})
    return work


def find_work(start: Path) -> Work | None:
    """The one that `start` is in."""
    folder = next((it for it in (start, *start.parents) if (it / RECORD).is_file()), None)
    if folder is None:
        return None
    value, top = read_json(folder / RECORD)
    record = validate(value, top, _Record)
    home = None if record.course is None else folder / record.course
    if home and not (home / MANIFEST).is_file():
        raise top.at("course").error(f"There is no course in {home}. If it moved, say where to.")
    course = load_course(home)
    lesson = next((it for it in course.lessons if it.name == record.lesson), None)
    if lesson is None or record.language not in lesson.languages:
        raise ProjectError(
            f"The course no longer has the lesson {record.lesson!r} in {record.language}, "
            f"which {RECORD} names."
        )
    return Work(folder, course, lesson, record.language, record.hints)
