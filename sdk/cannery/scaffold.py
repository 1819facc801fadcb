"""Makes a new project from one of the templates."""

import re
import shutil
from pathlib import Path

from cannery.errors import UsageError, suggest

# Good at once as a folder, a canister, a crate and a label in a host name.
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,62}")
_PLACEHOLDER = "{{name}}"


def create_project(name: str, template: str, parent: Path) -> Path:
    """Writes the project `name` in a new or empty folder of `parent`, and returns that folder."""
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot name a project. Start with a letter, "
            "and use at most 63 ASCII letters, digits, '-' and '_'."
        )
    files = _render(template, name)
    root = parent / name
    existed = root.exists()
    if existed and not root.is_dir():
        raise UsageError(f"There is already a file named {name!r}. Choose another name.")
    if existed and any(root.iterdir()):
        raise UsageError(f"The folder {name!r} already has files in it. Choose another name.")

    root.mkdir(exist_ok=True)
    try:
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text, encoding="utf-8")
    except BaseException:  # half a project would make the next attempt fail too
        shutil.rmtree(root, ignore_errors=True)
        if existed:
            root.mkdir(exist_ok=True)
        raise
    return root


def _render(template: str, name: str) -> dict[Path, str]:
    templates = {folder.name: folder for folder in _templates_dir().iterdir() if folder.is_dir()}
    if template not in templates:
        raise UsageError(f"There is no template {template!r}. {suggest(template, templates)}")
    source = templates[template]
    return {
        file.relative_to(source): file.read_text(encoding="utf-8").replace(_PLACEHOLDER, name)
        for file in source.rglob("*")
        if file.is_file() and file.suffix != ".pyc"  # pip compiles a template's tests
    }


def _templates_dir() -> Path:
    package = Path(__file__).resolve().parent
    in_wheel, in_checkout = package / "templates", package.parents[1] / "templates"
    return in_wheel if in_wheel.is_dir() else in_checkout
