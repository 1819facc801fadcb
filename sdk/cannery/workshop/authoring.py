"""A teacher's own course, to begin with a copy of Cannery's."""

from pathlib import Path

import yaml

from cannery.folders import create_folder
from cannery.workshop.course import MANIFEST, Course, load_course
from cannery.workshop.lesson import files_in
from cannery.workshop.stored import VERSION


def create_course(folder: Path, *, whole: bool = False) -> Course:
    """It has the first lesson as an example, or with `whole`, all of them."""
    model = load_course()
    manifest = {"version": VERSION, "title": folder.resolve().name}
    files = {MANIFEST: yaml.safe_dump(manifest, sort_keys=False, allow_unicode=True).encode()}
    files |= {f"rust/{name}": text.encode() for name, text in model._cargo_files.items()}
    for lesson in model.lessons if whole else model.lessons[:1]:
        files |= {f"{lesson.folder.name}/{k}": v for k, v in files_in(lesson.folder).items()}
    create_folder(folder, files)
    return load_course(folder)
