"""The folder in which an instance outlives its deletion, as an exported checkpoint."""

import fcntl
import os
from pathlib import Path
from typing import Self

from cannery import Network
from cannery.pocket_ic.errors import Refusal, unsupported

_FILE = "instance.ckpt"


class StateDir:
    """Held by one instance at a time, or the last to end would overwrite the others."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path / _FILE

    def __enter__(self) -> Self:
        if (self._path / "topology.json").exists():
            raise unsupported(f"the `state_dir` {self._path}, which PocketIC wrote")
        self._path.mkdir(parents=True, exist_ok=True)
        if not os.access(self._path, os.W_OK):
            raise Refusal(f"The `state_dir` {self._path} cannot be written to.")
        # The folder itself is locked, as clients want one with no state to be empty.
        self._lock = os.open(self._path, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(self._lock)
            raise Refusal(f"Another instance is using the `state_dir` {self._path}.") from None
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._lock)

    def saved(self) -> Path | None:
        return self._file if self._file.exists() else None

    def save(self, net: Network) -> None:
        net.checkpoint().export(self._file)
