"""The files in which `icp` and `dfx` keep canisters' ids. `cannery call` imports this."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cannery.errors import ProjectError, UsageError
from cannery.files import read_text, shown, write_atomically
from cannery.project.root import is_dfx
from cannery_emulator.values import Principal


class IdFile:
    """A connected environment's ids, in a file that is meant to be committed."""

    def __init__(self, root: Path, environment: str) -> None:
        self._environment = environment
        self._by_network = is_dfx(root)
        self.path = (
            root / "canister_ids.json" if self._by_network else _icp_file(root, "data", environment)
        )

    def read(self) -> dict[str, Principal]:
        with self._reading():
            ids = self._document()
            if self._by_network:
                ids = {name: it.get(self._environment) for name, it in ids.items()}
            return {name: Principal(it) for name, it in ids.items() if it is not None}

    def write(self, name: str, canister: Principal | None) -> None:
        if self.read().get(name) == canister:
            return
        document = self._document()
        entry = document.setdefault(name, {}) if self._by_network else document
        key = self._environment if self._by_network else name
        if canister:
            entry[key] = str(canister)
        else:
            del entry[key]
        write_json(self.path, {name: it for name, it in sorted(document.items()) if it})

    def _document(self) -> Any:
        return json.loads(read_text(self.path)) if self.path.exists() else {}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (AttributeError, RecursionError, TypeError, UsageError, ValueError) as error:
            from cannery.project.document import json_cause

            cause = json_cause(error) if isinstance(error, json.JSONDecodeError) else ""
            raise ProjectError(
                f"{shown(self.path)} is damaged ({error}).{cause} Repair it, or take it from "
                "version control: it may be the only record of these canisters."
            ) from error


def share_local_ids(root: Path, environment: str, ids: Mapping[str, Principal]) -> None:
    """Puts them where `icp` would, for front ends and scripts, unless `icp` has a network up."""
    if is_dfx(root) or any(root.glob(".icp/cache/networks/*/descriptor.json")):
        return
    file = _icp_file(root, "cache", environment)
    if ids:
        write_json(file, {name: str(it) for name, it in sorted(ids.items())})
    else:
        file.unlink(missing_ok=True)


def write_json(path: Path, document: object) -> None:
    write_atomically(path, f"{json.dumps(document, indent=2)}\n".encode(), sync=True)


def _icp_file(root: Path, kind: str, environment: str) -> Path:
    return root / ".icp" / kind / "mappings" / f"{environment}.ids.json"
