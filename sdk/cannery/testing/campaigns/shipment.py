"""A project as a value: its files and its built modules, which a worker lays out again."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from cannery.errors import CanneryError, UsageError
from cannery.files import noting_reads, read_bytes, shown
from cannery.flow.values import Value, tree
from cannery.project.manifest import load_project
from cannery.project.sources import Sources
from cannery.testing.builds import Builds

_MOST_MIB = 512


def pack(builds: Builds, *, with_sources: bool) -> Value:
    """It has the files that the manifest leads to, and `with_sources`, all that are not ignored."""
    root = builds.project.root
    modules = [(it.name, builds.module(it.name)) for it in builds.canisters]
    with noting_reads() as read, suppress(CanneryError):  # A test may not need what fails here.
        load_project(root)
        builds.releases()
    sources = Sources(root) if with_sources else ()
    files = sorted({*sources, *read} - {path for _, path in modules})
    if sum(file.stat().st_size for file in files) > _MOST_MIB << 20:
        largest = max(files, key=lambda file: file.stat().st_size)
        raise UsageError(
            f"The project's files pass {_MOST_MIB} MiB, and each worker gets a copy. Add large "
            f"ones, such as {shown(largest)}, to .gitignore."
        )
    contents = [
        (os.fsencode(os.path.relpath(it, root)), read_bytes(it), it.stat().st_mode & stat.S_IXUSR)
        for it in files
    ]
    return tree([contents, [(name, path.read_bytes()) for name, path in modules]])


def unpack(project: Value, folder: Path) -> Builds:
    files, modules = project
    contents = {Path(os.fsdecode(path.read())): rest for path, *rest in files}
    levels_up = max(path.parts.count("..") for path in contents)
    root = folder.joinpath(*["up"] * levels_up, "project")
    root.mkdir(parents=True)
    for path, (content, mode) in contents.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content.read())
        (root / path).chmod(0o600 | int(mode))
    builds = Builds(load_project(root), folder / "builds")
    for name, module in modules:
        builds.adopt(name.read().decode(), module.read())
    return builds
