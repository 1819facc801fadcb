"""Where a project is. `cannery call` imports this, so it stays free of pydantic and YAML."""

from pathlib import Path

from cannery.errors import ProjectError

MANIFEST = "icp.yaml"


def find_root(start: Path | None = None) -> Path:
    """The nearest folder with an `icp.yaml`, from `start` or the working folder upwards."""
    start = (start or Path.cwd()).resolve()
    folders = start, *start.parents
    for folder in folders:
        if (folder / MANIFEST).is_file():
            return folder
    for folder in folders:
        if (dfx := folder / "dfx.json").is_file():
            raise ProjectError(f"Cannery does not read {dfx}. Write an {MANIFEST} beside it.")
    raise ProjectError(
        f"There is no {MANIFEST} in {start} or above it. Make a project with `cannery init NAME`."
    )


def state_dir(root: Path) -> Path:
    """Where the project at `root` keeps its local state. The folder may not exist yet."""
    return root / ".cannery"
