"""Tells when a project's sources change, and not when its builds write their output."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path
from time import monotonic

from watchfiles import Change, watch

from cannery.files import shown
from cannery.project.sources import Sources

_QUIET_MS = 100
_LONGEST_BATCH_MS = 1_000
_FREE_ECHOES = 2
_FREE_STREAK = 8  # for a build whose output has a new name each time


class Saves:
    """Yields no files once it is watching, and then those that have changed since it last did.

    The consumer builds in between. What changes meanwhile may be the build's doing or the user's,
    so it is never dropped, but a file that changes during every build waits longer each time.
    """

    def __init__(self, root: Path, note: Callable[[str], None]) -> None:
        self._root = root
        self._note = note
        self._digests: dict[Path, bytes | None] = {}
        self._echoes: Counter[Path] = Counter()
        self._streak = 0

    def __iter__(self) -> Iterator[list[Path]]:
        batches = watch(
            self._root,
            watch_filter=None,
            step=_QUIET_MS,
            debounce=_LONGEST_BATCH_MS,
            rust_timeout=2 * _QUIET_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        next(batches)
        yield []
        has_built, due = True, 0.0
        waiting: set[Path] = set()
        for batch in batches:
            changed = self._changed(batch)
            if has_built:
                due = monotonic() + self._delay_for(changed)
            elif changed:
                due, self._streak = 0.0, 0
                for path in changed:
                    del self._echoes[path]
            waiting.update(changed)
            if has_built := bool(waiting) and monotonic() >= due:
                yield sorted(waiting)
                waiting.clear()

    def _changed(self, batch: set[tuple[Change, str]]) -> list[Path]:
        sources = Sources(self._root)
        changed = []
        added = {name for change, name in batch if change is Change.added}
        pending = [(Path(name), name in added) for name in {name for _, name in batch}]
        while pending:
            path, is_new = pending.pop()
            if path == self._root or sources.ignores(path):
                continue
            if not path.is_dir():
                # A temporary file came and went, which is no change.
                before = self._digests.get(path, None if is_new else b"unseen")
                if (digest := _digest(path)) != before:
                    changed.append(path)
                    self._digests[path] = digest
            elif is_new and not path.is_symlink():  # What a folder arrives with is not reported.
                with suppress(OSError):
                    pending += ((it, True) for it in path.iterdir())
        return changed

    def _delay_for(self, changed: list[Path]) -> int:
        """Seconds to wait before building for what changed during the last build."""
        self._echoes = Counter({path: self._echoes[path] + 1 for path in changed})
        for path in changed:
            if self._echoes[path] == _FREE_ECHOES + 1:
                self._note(
                    f"{shown(path)} keeps changing during deploys. If the build writes it, add it "
                    "to .gitignore."
                )
        self._streak = self._streak + 1 if changed else 0
        excess = max(
            min(self._echoes.values(), default=0) - _FREE_ECHOES, self._streak - _FREE_STREAK
        )
        return 1 << 2 * min(excess, 10) if excess > 0 else 0


def _digest(path: Path) -> bytes | None:
    """None for what is gone, unreadable, or a pipe, which would block."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return file_digest(file, "sha256").digest()
    except OSError:
        return None
