"""Chooses the files that go into a canister, as the guest asks for them."""

import csv
import os
import re
import struct
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from importlib.metadata import Distribution
from pathlib import Path, PurePosixPath

from cannery.errors import BuildError

PROJECT, LIBRARY, PACKAGES = "app", "python/lib", "python/packages"

_FOLDER = 2**32 - 1
_COMPILED = ".so", ".pyd", ".dylib", ".dll"
_USELESS = (*_COMPILED, ".pyc", ".pyi")
_SIZE_LIMIT_MIB = 100
_OURS = "cannery", "cannery_emulator"  # the guest has all of these that can run in it
_UNCONDITIONAL_REQUIREMENT = re.compile(r"([\w.-]+)[^;]*")


class Archiver:
    """Packs files for the guest's file system: each once, and after the folders that hold it."""

    def __init__(self, present: Iterable[str] = ()) -> None:
        self.present = set(present)

    def pack(self, files: Mapping[str, bytes | None]) -> bytes:
        """`None` stands for a folder."""
        parts = []
        for path in sorted(files):
            folders = dict.fromkeys(map(str, reversed(PurePosixPath(path).parents[:-1])))
            for name, content in {**folders, path: files[path]}.items():
                if name not in self.present:
                    self.present.add(name)
                    encoded = name.encode(errors="surrogateescape")
                    size = _FOLDER if content is None else len(content)
                    parts += [struct.pack("<II", len(encoded), size), encoded, content or b""]
        return b"".join(parts)


class Bundle:
    def __init__(self, project: Path, *, with_installed: bool = True) -> None:
        self._project = project
        self.has_installed = with_installed
        self._sites = _sites() if with_installed else []
        self._archiver = Archiver([PROJECT, "python", PACKAGES])
        self._packages: set[str] = set(_OURS)
        self._size = 0

    def file(self, path: str) -> bytes:
        """A file of the project, or a folder without its content."""
        with suppress(OSError):  # such as a name that is too long
            if is_inside(path) and "__pycache__" not in path and (self._project / path).exists():
                return self._pack(PROJECT, self._project, [self._project / path])
        return b""

    def folder(self, path: str) -> bytes:
        files = _walk(self._project / path) if is_inside(path) else ()
        return self._pack(PROJECT, self._project, files)

    def module(self, name: str) -> bytes:
        """A top-level module or a whole package, from the project or else from those installed."""
        if "." in name or not name.isidentifier() or name in _OURS:
            return b""
        if own := _find(self._project, name):
            # As for Python itself, a folder with no `__init__.py` yields to a real package.
            installed = (_find(site, name) for site in self._sites)
            if _is_regular(own) or not any(it and _is_regular(it) for it in installed):
                return self._pack(PROJECT, self._project, _walk(own))
        return self._installed(name)

    def compiled_file(self, name: str) -> Path | None:
        """The C extension that the host would import as `name`."""
        *packages, leaf = name.split(".")
        if not all(map(str.isidentifier, [*packages, leaf])):
            return None
        for root in (self._project, *self._sites):
            for file in sorted(root.joinpath(*packages).glob(f"{leaf}.*")):
                if file.suffix in _COMPILED:
                    return file
        return None

    def _installed(self, name: str) -> bytes:
        """With it come its metadata and what it requires, which it may import only later."""
        if name in self._packages:
            return b""
        self._packages.add(name)
        for site in self._sites:
            if found := _find(site, name):
                owners = [it for it in self._installations if it.owns(found)]
                archive = self._pack(
                    PACKAGES, site, [*_walk(found), *(it.metadata for it in owners)]
                )
                required = {project for it in owners for project in it.requirements()}
                needed = (it for it in self._installations if it.project in required)
                modules = sorted(module for it in needed for module in it.modules)
                return archive + b"".join(map(self._installed, modules))
        return b""

    @cached_property
    def _installations(self) -> "list[_Installation]":
        found = (it for site in self._sites for it in site.glob("*.dist-info/METADATA"))
        return [_Installation(it) for it in found]

    def _pack(self, target: str, root: Path, paths: Iterable[Path]) -> bytes:
        files: dict[str, bytes | None] = {}
        for path in paths:
            name = f"{target}/{path.relative_to(root).as_posix()}"
            if name in self._archiver.present:
                continue
            self._size += path.stat().st_size
            if self._size > _SIZE_LIMIT_MIB << 20:
                raise BuildError(
                    f"With {path}, the files to bundle pass {_SIZE_LIMIT_MIB} MiB. Keep large "
                    "files out of the packages that the canister imports, and upload them to it."
                )
            files[name] = None if path.is_dir() else path.read_bytes()
        return self._archiver.pack(files)


class _Installation:
    """What pip recorded of an installed project."""

    def __init__(self, metadata: Path) -> None:
        self.metadata = metadata
        self.project = _normal(metadata.parent.name.partition("-")[0])

    @cached_property
    def modules(self) -> set[str]:
        record = self.metadata.with_name("RECORD")
        lines = record.read_text(encoding="utf-8").splitlines() if record.is_file() else []
        paths = (row[0] for row in csv.reader(lines) if row and row[0].endswith(".py"))
        return set(filter(str.isidentifier, {re.split(r"/|\.py$", path)[0] for path in paths}))

    def owns(self, module: Path) -> bool:
        return module.parent == self.metadata.parents[1] and module.stem in self.modules

    def requirements(self) -> Iterator[str]:
        for requirement in Distribution.at(self.metadata.parent).requires or ():
            if found := _UNCONDITIONAL_REQUIREMENT.fullmatch(requirement):
                yield _normal(found[1])


def is_inside(path: str) -> bool:
    """Whether it stays in the project. The code being built can ask for any path that it likes."""
    return not path.startswith("/") and "\0" not in path and ".." not in path.split("/")


def _walk(top: Path) -> Iterator[Path]:
    """The files in `top`, less hidden ones, which may hold secrets, and what cannot run."""
    if top.is_file():
        yield top
    elif top.is_dir():
        for path in top.iterdir():
            is_loop = path.is_symlink() and top.resolve().is_relative_to(path.resolve())
            is_hidden = path.name.startswith(".") or path.name == "__pycache__"
            if not (is_loop or is_hidden or path.suffix in _USELESS):
                yield from _walk(path)


def _find(folder: Path, name: str) -> Path | None:
    package, module = folder / name, folder / f"{name}.py"
    if module.is_file() and not _is_regular(package):
        return module
    return package if package.is_dir() and any(package.rglob("*.py")) else None


def _is_regular(module: Path) -> bool:
    return module.is_file() or (module / "__init__.py").is_file()


def _sites() -> list[Path]:
    """The active virtual environment, which need not be Cannery's own, and then Cannery's path."""
    active = os.environ.get("VIRTUAL_ENV")
    sites = sorted(Path(active).glob("lib/python*/site-packages")) if active else []
    # How Cannery was started decides whether the working folder is on the path, so it is not used.
    standard = Path(sysconfig.get_path("stdlib"))
    excluded = standard, standard / "lib-dynload", Path.cwd()
    sites += (path for entry in sys.path if (path := Path(entry).absolute()) not in excluded)
    return list(dict.fromkeys(sites))


def _normal(project: str) -> str:
    return re.sub(r"[-_.]+", "_", project).lower()
