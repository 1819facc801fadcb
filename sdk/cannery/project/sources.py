"""Which of a project's files are its own, and not what builds, tools and editors leave there."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from cannery.files import decode

# Whatever a project's .gitignore says: tools' own folders, and editors' drafts.
_NEVER = GitIgnoreSpec.from_lines(
    [
        *(".cannery/", ".dfx/", ".icp/", ".git/", ".hg/", ".idea/", ".mops/", ".venv/"),
        *(".hypothesis/", ".*_cache/", "__pycache__/", "node_modules/", "target/"),
        *("*~", ".*.sw?", ".#*", r"\#*#", "*___jb_*___", "4913", ".DS_Store", ".*.draft"),
    ]
)


class Sources:
    """Each `.gitignore` is read once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._rules: dict[Path, GitIgnoreSpec] = {}

    def __iter__(self) -> Iterator[Path]:
        folders = [self._root]
        while folders:
            for path in folders.pop().iterdir():
                if self.ignores(path):
                    continue
                if path.is_file():
                    yield path
                elif path.is_dir() and not _leads_back(path) and not _is_environment(path):
                    folders.append(path)

    def ignores(self, path: Path) -> bool:
        relative = path.relative_to(self._root)
        # A folder that was deleted cannot be told from a file, so both are tried.
        ending = "" if path.is_file() else "/"
        if _NEVER.match_file(f"{relative}{ending}"):
            return True
        for parent in relative.parents:  # The nearest .gitignore that has a say decides.
            if parent not in self._rules:
                self._rules[parent] = _gitignore(self._root / parent)
            name = f"{relative.relative_to(parent)}{ending}"
            if (verdict := self._rules[parent].check_file(name).include) is not None:
                return verdict
        return False


def _leads_back(folder: Path) -> bool:
    target = folder.resolve()
    return folder.is_symlink() and any(it.resolve().is_relative_to(target) for it in folder.parents)


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file()


def _gitignore(folder: Path) -> GitIgnoreSpec:
    rules = GitIgnoreSpec([])
    with suppress(OSError):
        for line in decode((folder / ".gitignore").read_bytes(), "replace").split("\n"):
            with suppress(ValueError, re.error):  # as for git, a bad line spoils no other
                rules += GitIgnoreSpec.from_lines([line])
    return rules
