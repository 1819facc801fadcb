"""Finds a run of steps that fails, and makes it as short as it can be."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st

from cannery.testing.steps import Step, Upgrade
from cannery.testing.subject import Outcome, Subject

# Of failing runs, while Hypothesis shrinks. One endless loop takes 40 billion, and many seconds.
_SHRINKING_INSTRUCTIONS = 40 * 10**9
# Of modules that are installed meanwhile. A Python canister has 13 million.
_SHRINKING_BYTES = 100 * 10**6


class Problem(NamedTuple):
    key: Hashable
    """The same for two runs that show the same bug."""
    text: str
    cause: BaseException | None = None


class Failure(NamedTuple):
    problem: Problem
    outcomes: list[Outcome]

    @property
    def steps(self) -> list[Step]:
        return [it.step for it in self.outcomes]


Judge = Callable[[Iterator[Outcome]], Problem | None]
"""Follows one run, and stops at the first problem."""


class _FoundError(Exception): ...


class _Spent(BaseException):
    """Not an `Exception`, so that Hypothesis lets it through."""


def attempt(subject: Subject, judge: Judge, plan: Sequence[Step]) -> Failure | None:
    outcomes: list[Outcome] = []

    def play() -> Iterator[Outcome]:
        for outcome in subject.play(plan):
            outcomes.append(outcome)
            yield outcome

    with subject.net.rollback():
        problem = judge(play())
    return problem and Failure(problem, outcomes)


def search(
    subject: Subject, judge: Judge, plans: st.SearchStrategy[list[Step]], runs: int, seed: int
) -> Failure | None:
    found: Failure | None = None
    spent, installed, module_bytes = 0, 0, subject.module_bytes()

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=runs,
        deadline=None,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(plans)
    def run(plan: list[Step]) -> None:
        nonlocal found, spent, installed
        if found:
            installed += plan.count(Upgrade()) * module_bytes
            if installed > _SHRINKING_BYTES:
                raise _Spent
        failure = attempt(subject, judge, plan)
        if failure and (found is None or failure.problem.key == found.problem.key):
            found = failure
            spent += sum(it.instructions for it in failure.outcomes)
            raise _Spent if spent >= _SHRINKING_INSTRUCTIONS else _FoundError

    with suppress(_FoundError, _Spent):
        run()
    return found and _shortest(subject, judge, found)


def _shortest(subject: Subject, judge: Judge, failure: Failure) -> Failure:
    """Hypothesis cannot drop a step that a later one echoes. By now the values are plain."""

    def still_fails(before: list[Step]) -> bool:
        nonlocal failure
        again = attempt(subject, judge, [*before, last])
        if again is None or again.problem.key != failure.problem.key:
            return False
        failure = again
        return True

    if len(failure.steps) > 1:
        *before, last = failure.steps
        shorten(before, still_fails)
    return failure


def shorten(steps: list[Step], is_enough: Callable[[list[Step]], bool]) -> list[Step]:
    """Drops steps, many at a time and then singly, until none can go."""
    size = len(steps)
    while size:
        cuts = (steps[:start] + steps[start + size :] for start in range(0, len(steps), size))
        if (shorter := next(filter(is_enough, cuts), None)) is None:
            size //= 2
        else:
            steps, size = shorter, min(size, len(shorter))
    return steps
