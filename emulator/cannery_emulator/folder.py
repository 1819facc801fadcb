"""A network's folder as a command sees it, whether or not the network is running."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cannery_emulator import _native, control
from cannery_emulator.paths import code_cache_dir
from cannery_emulator.plan import Plan


class Folder:
    """`notes` are whatever should go with a checkpoint that is made on the way."""

    def __init__(self, state_dir: Path) -> None:
        self.state_dir = state_dir
        self.core = _native.Folder(state_dir, code_cache_dir())

    @contextmanager
    def locked(self) -> Iterator[_native.Folder]:
        self.core.lock()
        try:
            yield self.core
        finally:
            self.core.unlock()

    def save(self, name: str | None, notes: str) -> Any:
        if name is not None:
            self.core.check_vacant(name)
        return self._do(
            "save", lambda it: it.save(name, it.checkpoint(), notes), name=name, notes=notes
        )

    def restore(self, target: str | int, notes: str) -> Any:
        if isinstance(target, str):
            self.core.saved_path(target)  # A slip is no reason to stop the network.
        return self._do("restore", lambda it: it.restore(target, notes), target=target, notes=notes)

    def reset(self, notes: str, plan: Plan) -> Any:
        return self._do("reset", lambda it: it.reset(notes), notes=notes, plan=json.dumps(plan))

    def _do(self, order: str, here: Callable[[_native.Folder], str], **arguments: object) -> Any:
        """A running network has the lock, and so must do it itself."""
        if control.find(self.state_dir):
            return control.order(self.state_dir, order, **arguments)
        with self.locked() as core:
            return json.loads(here(core))
