"""Makes a new project from one of the templates."""

import re
from pathlib import Path

from cannery.errors import UsageError, suggest
from cannery.folders import create_folder, shipped

# Good at once as a folder, a canister, a crate and a label in a host name.
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,62}")
_PLACEHOLDER = b"{{name}}"


def create_project(name: str, template: str, parent: Path) -> Path:
    """Writes the project `name` in a new or empty folder of `parent`, and returns that folder."""
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot name a project. Start with a letter, "
            "and use at most 63 ASCII letters, digits, '-' and '_'."
        )
    files = _render(template, name)
    root = parent / name
    if root.exists() and not root.is_dir():
        raise UsageError(f"There is already a file named {name!r}. Choose another name.")
    if root.exists() and any(root.iterdir()):
        raise UsageError(f"The folder {name!r} already has files in it. Choose another name.")

    create_folder(root, files)
    return root


def _render(template: str, name: str) -> dict[str, bytes]:
    templates = {
        folder.name: folder for folder in shipped("templates").iterdir() if folder.is_dir()
    }
    if template not in templates:
        raise UsageError(f"There is no template {template!r}. {suggest(template, templates)}")
    source = templates[template]
    return {
        str(file.relative_to(source)): file.read_bytes().replace(_PLACEHOLDER, name.encode())
        for file in source.rglob("*")
        if file.is_file() and file.suffix != ".pyc"  # pip compiles a template's tests
    }
