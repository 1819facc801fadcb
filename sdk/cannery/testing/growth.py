"""Tells whether memory grows without end when one step is taken again and again."""

from collections.abc import Sequence
from typing import NamedTuple

from cannery.testing.steps import Step
from cannery.testing.subject import Subject

# Memory grows by pages, and allocators double what they take. So it is measured each time that
# the count has doubled, and growth is steady if it goes on through the last three doublings.
_COUNTS = [2**power for power in range(13)]
_DOUBLINGS = 3
# Either of these ends a trial early, and then its last three doublings decide.
_MOST_BYTES = 64 << 20
_MOST_INSTRUCTIONS = 5 * 10**9


class Growth(NamedTuple):
    repeats: int
    bytes: int


def steady_growth(subject: Subject, before: Sequence[Step], step: Step) -> Growth | None:
    with subject.net.rollback():
        for earlier in before:
            subject.take(earlier)
        start = size = _memory(subject)
        done = streak = instructions = 0
        for place, count in enumerate(_COUNTS):
            for _ in range(count - done):
                instructions += subject.take(step).instructions
            last, size, done = size, _memory(subject), count
            streak = streak + 1 if size > last else 0
            if streak + len(_COUNTS) - 1 - place < _DOUBLINGS:
                return None
            if size - start > _MOST_BYTES or instructions > _MOST_INSTRUCTIONS:
                break
    return Growth(done, size - start) if streak >= _DOUBLINGS else None


def _memory(subject: Subject) -> int:
    metrics: dict[str, int] = subject.status(subject.canister.id)["memory_metrics"]
    return metrics["wasm_memory_size"] + metrics["stable_memory_size"]
