"""What can be told from a manifest without its models, whose import is slow."""

from pathlib import Path
from typing import Any

from cannery.errors import ProjectError
from cannery.project.document import read_json, read_yaml
from cannery.project.root import DFX, LOCAL, MANIFEST, is_dfx


def depends_on(project: Path, other: Path) -> bool:
    """Directly or not. A project that cannot be read depends on nothing."""
    seen, waiting = {project}, [project]
    while waiting:
        folder = waiting.pop()
        try:
            listed = _section(read_yaml(folder / MANIFEST)[0], "dependencies")
            found = {(folder / it["path"]).resolve() for it in listed}
        except (LookupError, ProjectError, TypeError):
            continue
        waiting += found - seen
        seen |= found
    return other in seen


def is_plainly_local(root: Path) -> bool:
    """Whether the `local` environment is on the network that Cannery runs, beyond doubt."""
    if is_dfx(root):
        return "providers" not in str(
            _section(_section(read_json(root / DFX)[0], "networks"), LOCAL)
        )
    manifest, _ = read_yaml(root / MANIFEST)
    for section, key, usual in (
        ("networks", "mode", "managed"),
        ("environments", "network", LOCAL),
    ):
        items = _section(manifest, section)
        if not isinstance(items, list) or not all(isinstance(it, dict) for it in items):
            return False
        if any(it.get("name") == LOCAL and it.get(key) not in (None, usual) for it in items):
            return False
    return True


def _section(document: object, key: str) -> Any:
    return (document.get(key) if isinstance(document, dict) else None) or []
