"""A project's modules, each built once in a run of its tests."""

from hashlib import sha256
from pathlib import Path

from filelock import FileLock

from cannery.build.canister import build_canister, triage
from cannery.coverage import special
from cannery.files import write_atomically
from cannery.project import release
from cannery.project.manifest import Project

FOLDER_VARIABLE = "CANNERY_TEST_BUILDS"
"""Tells pytest where `cannery test` has put the modules that it built."""


class Builds:
    """All the processes of one run share `folder`, so the first to need a module builds it."""

    def __init__(self, project: Project, folder: Path) -> None:
        self.project = project
        self.canisters, self.left_out = triage(project)
        self.folder = folder
        self._own = folder / sha256(bytes(project.root)).hexdigest()[:16]
        self._own.mkdir(parents=True, exist_ok=True)

    def module(self, name: str) -> Path:
        canister, path = self.project.canister(name), self._path(name)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                write_atomically(path, build_canister(self.project, canister).read_bytes())
        return path

    def adopt(self, name: str, module: bytes) -> None:
        """Takes one that was built elsewhere."""
        write_atomically(self._path(name), module)

    def loose_candid(self, name: str) -> Path | None:
        """That of a custom canister of `dfx.json`, which its module need not carry."""
        dfx = self.project.canister(name).dfx
        return self.project.interface_file(name) if dfx and dfx.fields.type == "custom" else None

    def releases(self) -> list[release.Release]:
        for canister in self.canisters:
            release.check(self.project, canister, sync=False)
        return [
            release.from_module(self.project, it, self.module(it.name)) for it in self.canisters
        ]

    def _path(self, name: str) -> Path:
        folder = self._own / "coverage" if special.is_wanted() else self._own
        return folder / self.project.artifact(name).name


def built_for_coverage(folder: Path) -> list[Path]:
    """The modules of every project whose `Builds` were given `folder`."""
    return sorted(folder.glob("*/coverage/*.wasm"))
