"""A course: a folder of lessons."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations
from os import PathLike
from pathlib import Path

from cannery.errors import ProjectError, UsageError, suggest
from cannery.files import read_text, shown
from cannery.folders import shipped
from cannery.project.document import read_yaml
from cannery.workshop import lesson
from cannery.workshop.lesson import Lesson, load_lesson
from cannery.workshop.stored import Versioned, validate

MANIFEST = "course.yaml"
PLACEHOLDER = "{{name}}"
OWN_COURSE = shipped("course")


class _Manifest(Versioned):
    title: str


@dataclass(frozen=True)
class Course:
    folder: Path
    title: str
    lessons: tuple[Lesson, ...]
    _cargo_files: Mapping[str, str] = field(repr=False)
    """Those of every Rust lesson, with `{{name}}` for the package's name."""

    def lesson(self, which: str | int) -> Lesson:
        """By its number, its name or its folder's."""
        wanted = str(which)
        for it in self.lessons:
            if wanted in (it.name, it.folder.name) or wanted.zfill(4) == f"{it.number:04}":
                return it
        advice = suggest(wanted, [it.name for it in self.lessons])
        raise UsageError(f"The course has no lesson {wanted!r}. {advice}")

    def after(self, earlier: Lesson) -> Lesson | None:
        return next((it for it in self.lessons if it.number > earlier.number), None)


def load_course(folder: str | PathLike[str] | None = None) -> Course:
    """The course in `folder`, or Cannery's own. A malformed one is a `ProjectError`."""
    root = OWN_COURSE if folder is None else Path(folder).resolve()
    if not (root / MANIFEST).is_file():
        raise ProjectError(
            f"There is no {MANIFEST} in {root}. Make a course with `cannery workshop new NAME`."
        )
    manifest = validate(*read_yaml(root / MANIFEST), _Manifest)
    found = [load_lesson(it) for it in sorted(root.iterdir()) if _is_meant_as_a_lesson(it)]
    if not found:
        raise ProjectError(f"{root} has no lessons. Each is a folder such as 01-first-canister.")
    for one, other in combinations(found, 2):
        if one.number == other.number or one.name == other.name:
            raise ProjectError(
                f"{shown(one.folder)} and {shown(other.folder)}: "
                "Each lesson needs a number and a name of its own."
            )
    has_rust = any("rust" in it.languages for it in found)
    cargo_files = _read_cargo_files(root / "rust") if has_rust else {}
    return Course(root, manifest.title, tuple(sorted(found, key=lambda it: it.number)), cargo_files)


def _is_meant_as_a_lesson(path: Path) -> bool:
    return path.is_dir() and (path.name[0].isdigit() or (path / lesson.MANIFEST).exists())


def _read_cargo_files(folder: Path) -> dict[str, str]:
    names = ["Cargo.toml", *["Cargo.lock"] * (folder / "Cargo.lock").exists()]
    files = {name: read_text(folder / name) for name in names}
    if PLACEHOLDER not in files["Cargo.toml"]:
        raise ProjectError(
            f'{shown(folder / "Cargo.toml")}: Write `name = "{PLACEHOLDER}"` under `[package]`. '
            "Each lesson fills it in."
        )
    return files
