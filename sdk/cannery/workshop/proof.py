"""Shows that a lesson is sound: its solution passes its checks, and its starter does not."""

from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeAlias

from filelock import FileLock

from cannery.compiler.canister import compile_canister
from cannery.errors import CanneryError
from cannery.folders import create_folder
from cannery.workshop.checking import check_module
from cannery.workshop.course import Course
from cannery.workshop.layout import CODE, build_in, project_files
from cannery.workshop.lesson import Language, Lesson
from cannery.workshop.results import Report
from cannery_emulator.paths import cache_dir

Part: TypeAlias = Literal["starter", "solution"]

PARTS: tuple[Part, ...] = "starter", "solution"


@dataclass(frozen=True)
class Trial:
    lesson: str
    language: Language
    part: Part
    report: Report | None
    """`None` if it could not be built or checked."""
    problem: str | None

    def to_json(self) -> dict[str, Any]:
        return {
            "lesson": self.lesson,
            "language": self.language,
            "part": self.part,
            "problem": self.problem,
            "checks": self.report.to_json()["checks"] if self.report else [],
        }


def try_part(course: Course, lesson: Lesson, language: Language, part: Part) -> Trial:
    code = lesson.starter(language) if part == "starter" else lesson.solution(language)
    try:
        report = check_module(lesson, build_code(course, lesson, language, code))
    except CanneryError as error:
        return Trial(lesson.name, language, part, None, str(error))
    return Trial(lesson.name, language, part, report, _problem(part, report))


def build_code(course: Course, lesson: Lesson, language: Language, code: str) -> bytes:
    """Builds it as a student's project would. Rust goes through cargo, so it must be trusted."""
    files = partial(project_files, course._cargo_files, lesson, language, code)
    if language == "python":
        with TemporaryDirectory(prefix="cannery-lesson-") as scratch:
            create_folder(Path(scratch), files(tag=""))
            return compile_canister(Path(scratch, CODE[language]))
    # Named after its content and kept, so that cargo does not compile it a second time.
    content = repr(files(tag=""))
    tag = sha256(content.encode()).hexdigest()[:12]
    folder = cache_dir() / "workshop" / f"{lesson.name}-{tag}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            create_folder(folder, files(tag=tag))
        return build_in(folder, lesson.canister)


def _problem(part: Part, report: Report) -> str | None:
    if part == "starter" and report.passed:
        return "It passes every check, so the student has nothing to do."
    # A starter must fail with an explanation: a crash of the check teaches nothing.
    allowed = ("passed", "failed") if part == "starter" else ("passed",)
    wrong = [it for it in report.checks if it.outcome not in allowed]
    return "\n".join(f"{it.name} ({it.outcome}): {it.explanation}" for it in wrong) or None
