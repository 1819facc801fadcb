"""Where a project is. `cannery call` imports this, so it stays free of pydantic and YAML."""

from pathlib import Path

from cannery.errors import ProjectError
from cannery.files import read_text

MANIFEST = "icp.yaml"
DFX = "dfx.json"
LOCAL = "local"
ENVIRONMENT_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}"  # it goes into the names of files


def find_root(start: Path | None = None) -> Path:
    """The nearest project from `start` or the working folder upwards, or one that depends on it."""
    root = find_nearest(start)
    if is_dfx(root):
        return root
    for folder in root.parents:
        # A dependency shares the canisters and the ids of the project that it is a part of.
        if mentions(folder / MANIFEST, "dependencies"):
            from cannery.project.outline import depends_on

            root = folder if depends_on(folder, root) else root
    return root


def find_nearest(start: Path | None = None) -> Path:
    start = (start or Path.cwd()).resolve()
    for folder in (start, *start.parents):
        if manifest_of(folder).is_file():
            return folder
    raise ProjectError(
        f"There is no {MANIFEST} or {DFX} in {start} or above it. Make a project with "
        "`cannery init NAME`."
    )


def is_dfx(root: Path) -> bool:
    return not (root / MANIFEST).is_file() and (root / DFX).is_file()


def manifest_of(root: Path) -> Path:
    return root / (DFX if is_dfx(root) else MANIFEST)


def mentions(file: Path, *words: str) -> bool:
    """A quick look, which spares most commands the parsing. A file that is no text has none."""
    try:
        text = read_text(file)
    except ProjectError:
        return False
    return any(word in text for word in words)


def state_dir(root: Path) -> Path:
    """Where the project at `root` keeps its local state. The folder may not exist yet."""
    return root / ".cannery"


def artifact(root: Path, environment: str, canister: str) -> Path:
    """Environments are kept apart, so that a build for one is never deployed to another."""
    from urllib.parse import quote

    folder = state_dir(root) / "artifacts" / ("" if environment == LOCAL else environment)
    return folder / f"{quote(canister, safe='')}.wasm"  # a dependency's name has a path in it
