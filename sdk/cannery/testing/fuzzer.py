"""Looks for what is wrong in any canister: traps, runaway cost and steady growth of memory."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from cannery.errors import CandidError
from cannery.network.reject import Reject
from cannery.testing.growth import steady_growth
from cannery.testing.sandbox import DEPLOYER
from cannery.testing.search import Problem, search, shorten
from cannery.testing.steps import Advance, Call, Step, Upgrade
from cannery.testing.subject import Outcome, Subject

Kind = Literal["trap", "cost", "memory"]

_INSTRUCTION_LIMIT = "IC0522"
_TRAPS_PER_METHOD = 3
_PLACE_IN_SOURCE = re.compile(r'\w\.\w+(?:", line |:)\d+')


class Finding(NamedTuple):
    kind: Kind
    message: str
    bug: Hashable
    """The same for findings of one bug."""
    steps: list[Step]
    repeats: int = 1
    """How many times the last step is taken."""


class _Bug(NamedTuple):
    kind: Kind
    source: Hashable
    detail: Hashable = None


class _Sample(NamedTuple):
    rank: tuple[int, ...]
    story: list[Step]


class Fuzzer:
    def __init__(self, subject: Subject, max_instructions: int) -> None:
        self.calls = 0
        self._subject = subject
        self._max_instructions = max_instructions
        self._known: set[_Bug] = set()
        self._costliest: dict[str, _Sample] = {}
        self._plainest: dict[str, _Sample] = {}

    def findings(self, runs: int, steps: int, seed: int) -> Iterator[Finding]:
        """Searches again after each, until `runs` runs have shown nothing new."""
        while True:
            too_slow = [str(it.source) for it in self._known if it.kind == "cost"]
            plans = self._subject.plans(steps, without=too_slow)
            if not (failure := search(self._subject, self._judge, plans, runs, seed)):
                break
            bug = failure.problem.key
            assert isinstance(bug, _Bug)
            self._known.add(bug)
            yield Finding(bug.kind, failure.problem.text, bug, failure.steps)
        if leak := self._leak([Advance(1)]):
            yield leak
        for method in sorted(self._costliest.keys() - too_slow):
            if leak := self._leak(self._costliest[method].story):
                yield self._leak(self._plainest[method].story) or leak

    def _judge(self, outcomes: Iterator[Outcome]) -> Problem | None:
        story: list[Step] = []
        for outcome in outcomes:
            story.append(step := outcome.step)
            if problem := self._problem(outcome):
                return problem
            if isinstance(step, Call):
                self.calls += 1
                if not outcome.error and not self._subject.interface.method(step.method).is_query:
                    self._sample(step, outcome.instructions, story)
        return None

    def _sample(self, call: Call, instructions: int, story: list[Step]) -> None:
        """The call that did the most work is the likeliest to have stored something."""
        size = len(self._subject.encode(call)), len(story)
        for samples, rank in ((self._costliest, (-instructions,)), (self._plainest, size)):
            if call.method not in samples or rank < samples[call.method].rank:
                samples[call.method] = _Sample(rank, list(story))

    def _problem(self, outcome: Outcome) -> Problem | None:
        name, error = _source(outcome.step), outcome.error
        if isinstance(error, Reject) and error.error_code == _INSTRUCTION_LIMIT:
            bug, text = _Bug("cost", name), f"{name} ran into the instruction limit."
        elif outcome.instructions > self._max_instructions:
            bug, text = _Bug("cost", name), f"{name} took {outcome.instructions:,} instructions."
        elif outcome.trap is not None:
            bug = _Bug("trap", name, _gist(outcome.trap))
            text = f"{name} trapped. {outcome.trap}"
        elif isinstance(error, CandidError):
            bug, text = _Bug("trap", name), f"{name} broke its interface. {error}"
        elif error and not isinstance(error, Reject):
            bug, text = _Bug("cost", name), f"{name} was never answered. {error}"
        elif error and isinstance(outcome.step, Upgrade):
            bug, text = _Bug("trap", name), f"{name} failed. {error}"
        else:
            return None
        alike = sum(it[:2] == bug[:2] for it in self._known)
        return None if bug in self._known or alike >= _TRAPS_PER_METHOD else Problem(bug, text)

    def _leak(self, story: list[Step]) -> Finding | None:
        *before, last = story
        if not (first := steady_growth(self._subject, before, last)):
            return None
        growth = first

        def still_grows(fewer: list[Step]) -> bool:
            nonlocal growth
            growth = (again := steady_growth(self._subject, fewer, last)) or growth
            return again is not None

        before = shorten(before, still_grows)
        story = [*before, last]
        plain = [replace(it, caller=DEPLOYER) if isinstance(it, Call) else it for it in story]
        if plain != story and (again := steady_growth(self._subject, plain[:-1], plain[-1])):
            story, growth = plain, again
        each = growth.bytes // growth.repeats
        text = f"{_source(last)} makes memory grow steadily, by about {each:,} bytes each time."
        return Finding("memory", text, _Bug("memory", _source(last)), story, growth.repeats)


def _source(step: Step) -> str:
    if isinstance(step, Call):
        return step.method
    return "The upgrade" if isinstance(step, Upgrade) else "A timer or heartbeat"


def _gist(trap: str) -> Hashable:
    """Where it trapped, or failing that its words, less the values that may be among them."""
    return tuple(_PLACE_IN_SOURCE.findall(trap)) or re.sub(r'".*"|-?\d+', "", trap)
