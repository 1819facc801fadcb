"""One lesson, as read from its folder."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from cannery.errors import ProjectError, UsageError
from cannery.files import read_bytes, read_text, shown
from cannery.project.config import CONFIG
from cannery.project.document import read_yaml
from cannery.project.fields import Name
from cannery.workshop import prose
from cannery.workshop.stored import Versioned, validate

Language: TypeAlias = Literal["python", "rust"]

MANIFEST = "lesson.yaml"
CHECKS = "checks.py"
SOURCES: dict[Language, str] = {"python": "main.py", "rust": "lib.rs"}
MOST_SECONDS = 3600

_FOLDER = re.compile(r"([0-9]{1,4})-([a-z][a-z0-9-]{0,49})")
_CANISTER = re.compile(r"[A-Za-z0-9_-]+")
# What a student's project has of its own.
_TAKEN = {"main.py", "src", "icp.yaml", "workshop.json", "README.md", "Cargo.toml", "Cargo.lock"}


class _Manifest(Versioned):
    canister: Name
    seconds: Annotated[int, Field(ge=1, le=MOST_SECONDS)] = 120


@dataclass(frozen=True)
class Lesson:
    folder: Path
    number: int
    name: str
    """Its folder's, without the number. It identifies the lesson, even if that is renumbered."""
    title: str
    canister: str
    """The name of the canister that the student writes."""
    seconds: int
    """How long its checks may take in all."""
    _text: str = field(repr=False)
    _hints: tuple[str, ...] = field(repr=False)
    _starters: Mapping[Language, str] = field(repr=False)
    _solutions: Mapping[Language, str] = field(repr=False)
    given_files: Mapping[str, bytes] = field(repr=False)
    """What else goes into the student's project, by path."""

    @property
    def languages(self) -> list[Language]:
        return list(self._starters)

    @property
    def given_canisters(self) -> list[str]:
        """The Python canisters that are deployed beside the student's."""
        return [it[:-3] for it in self.given_files if it.endswith(".py") and "/" not in it]

    def text(self, language: Language) -> str:
        """Markdown, without the examples in the other language."""
        return prose.without_code(self._text, SOURCES.keys() - {self._offered(language)})

    def hints(self, language: Language) -> list[str]:
        """Markdown, the gentlest first."""
        others = SOURCES.keys() - {self._offered(language)}
        return [prose.without_code(hint, others) for hint in self._hints]

    def starter(self, language: Language) -> str:
        return self._starters[self._offered(language)]

    def solution(self, language: Language) -> str:
        return self._solutions[self._offered(language)]

    def _offered(self, language: Language) -> Language:
        if language not in self._starters:
            offered = " and ".join(self.languages)
            raise UsageError(f"The lesson {self.name} is in {offered}, not {language!r}.")
        return language


def load_lesson(folder: Path) -> Lesson:
    """Reads all of it but the checks, and runs none of it."""
    if not (named := _FOLDER.fullmatch(folder.name)):
        raise ProjectError(
            f"{shown(folder)}: A lesson's folder has a number and then a name of at most 50 small "
            "letters, digits and '-', as in 01-first-canister."
        )
    manifest = validate(*read_yaml(folder / MANIFEST), _Manifest)
    text = read_text(folder / "lesson.md")
    if not (title := prose.title(text)):
        raise ProjectError(f"{shown(folder / 'lesson.md')}:1: Begin with a title: `# Timers`.")
    read_bytes(folder / CHECKS)
    languages = _languages(folder)
    lesson = Lesson(
        folder,
        int(named[1]),
        named[2],
        title,
        manifest.canister,
        manifest.seconds,
        text,
        _read_hints(folder / "hints.md"),
        {it: read_text(folder / "starter" / SOURCES[it]) for it in languages},
        {it: read_text(folder / "solution" / SOURCES[it]) for it in languages},
        _read_given(folder / "given"),
    )
    for name in lesson.given_canisters:
        if name == lesson.canister or not _CANISTER.fullmatch(name):
            raise ProjectError(
                f"{shown(folder / 'given' / name)}.py: A given canister is named after its file. "
                f"Use letters, digits, '-' and '_', and not the student's {lesson.canister!r}."
            )
    return lesson


def files_in(folder: Path) -> dict[str, bytes]:
    """By their paths in it, less what editors and Python leave lying about."""
    found = {file.relative_to(folder): file for file in sorted(folder.rglob("*")) if file.is_file()}
    return {
        path.as_posix(): read_bytes(file)
        for path, file in found.items()
        if not any(part.startswith(".") or part == "__pycache__" for part in path.parts)
    }


def _languages(folder: Path) -> list[Language]:
    parts = folder / "starter", folder / "solution"
    for part in parts:
        if strays := sorted(files_in(part).keys() - SOURCES.values()):
            raise ProjectError(
                f"{shown(part / strays[0])}: Only main.py and lib.rs belong here. "
                "Put other files in the lesson's `given` folder."
            )
    found = [it for it, file in SOURCES.items() if any((part / file).exists() for part in parts)]
    if not found:
        raise ProjectError(f"{shown(folder)}: There is no starter/main.py or starter/lib.rs.")
    return found


def _read_hints(file: Path) -> tuple[str, ...]:
    text = read_text(file).strip() if file.exists() else ""
    hints = prose.sections(text)
    if text and not (hints and text.startswith(hints[0])):
        raise ProjectError(f"{shown(file)}:1: Begin each hint with a heading: `## Where to look`.")
    return tuple(hints)


def _read_given(folder: Path) -> dict[str, bytes]:
    files = files_in(folder)
    for path in files:
        if path.partition("/")[0] in _TAKEN:
            raise ProjectError(
                f"{shown(folder / path)}: The student's project has its own. Choose another name."
            )
    if CONFIG in files:  # a class reads it from these bytes
        files[CONFIG] = read_text(folder / CONFIG).encode()
    return files
