"""What a machine does to a canister, and the strategy for a run of such steps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from hypothesis import strategies as st

from cannery.testing.primitives import bounds, is_within, primitive
from cannery.testing.shapes import Shapes
from cannery.testing.strategies import Builder, Strategy
from cannery_emulator._native import Signature
from cannery_emulator.values import Principal, Some

_WAITS = 1, 60, 3600, 86_400, 30 * 86_400
_REUSED = {"text": str, "blob": bytes, "principal": Principal}
_MOST_UPGRADES = 2  # in a run, as one takes as long as hundreds of calls
_REMEMBERED_PER_CALL = 16


@dataclass(frozen=True)
class Call:
    caller: Principal
    method: str
    args: tuple[Any, ...]


@dataclass(frozen=True)
class Advance:
    seconds: int


@dataclass(frozen=True)
class Upgrade: ...


Step = Call | Advance | Upgrade


@dataclass(frozen=True)
class Echo:
    """Stands for a value that an earlier call of the run took or returned, such as a key or an id.

    Fresh values would seldom meet, and most bugs need two calls about the same thing.
    """

    age: int
    fresh: Any
    fits: Callable[[Any], bool] = field(repr=False)


class Memory:
    """The values that a run has seen, oldest first."""

    def __init__(self) -> None:
        self._seen: dict[Any, None] = {}

    def remember(self, value: Any) -> None:
        self._seen |= dict.fromkeys(islice(_leaves(value), _REMEMBERED_PER_CALL))

    def fill(self, value: Any) -> Any:
        """`value` with no `Echo` left in it."""
        match value:
            case Echo(age, fresh, fits):
                choices = [it for it in reversed(self._seen) if fits(it)]
                return choices[age % len(choices)] if choices else fresh
            case dict():
                return {key: self.fill(it) for key, it in value.items()}
            case list() | tuple():
                return type(value)(map(self.fill, value))
            case Some(inner):
                return Some(self.fill(inner))
        return value


def calls(
    methods: Mapping[str, Signature],
    callers: Sequence[Principal],
    known: Sequence[Principal],
    chosen: Mapping[str, Strategy],
) -> dict[str, st.SearchStrategy[Call]]:
    """For each method that can be called. `chosen` draws the arguments of some."""

    def leaf(name: str) -> Strategy:
        fresh, fits = primitive(name, known), _test_for(name)
        if fits is None:
            return fresh
        ages = st.sampled_from([None, None, None, 0, 0, 1, 2, 3])
        echoes = st.tuples(ages, fresh)
        return echoes.map(lambda it: it[1] if it[0] is None else Echo(it[0], it[1], fits))

    by_type = {name: Builder(Shapes.of(it), leaf).arguments() for name, it in methods.items()}
    return {
        name: st.tuples(st.sampled_from(callers), st.just(name), args).map(lambda it: Call(*it))
        for name, args in {**by_type, **chosen}.items()
        if args is not None
    }


def plans(
    methods: Sequence[st.SearchStrategy[Call]], most: int, *, time: bool, upgrades: bool
) -> st.SearchStrategy[list[Step]]:
    """Of at most that many steps."""
    kinds: list[Strategy] = [st.one_of(methods)] * 12 if methods else []
    if time:
        kinds += [st.sampled_from(_WAITS).map(Advance)] * 3
    if upgrades:
        kinds.append(st.just(Upgrade()))

    @st.composite
    def plan(draw: st.DrawFn) -> list[Step]:
        # `lists` would average five steps, and a minimum length would keep it from shrinking.
        steps: list[Step] = []
        while len(steps) < most and (step := draw(step_or_end)):
            steps.append(step)
        return _with_few_upgrades(steps)

    choices = [st.none(), *kinds * (most // len(kinds) + 1)]
    step_or_end = st.sampled_from(range(len(choices))).flatmap(choices.__getitem__)
    return plan()


def _with_few_upgrades(steps: list[Step]) -> list[Step]:
    surplus = [place for place, it in enumerate(steps) if it == Upgrade()][_MOST_UPGRADES:]
    return [it for place, it in enumerate(steps) if place not in surplus]


def _test_for(name: str) -> Callable[[Any], bool] | None:
    """Tells whether a value is of that primitive type, if the type is worth reusing."""
    if limits := bounds(name):
        return lambda it: isinstance(it, int) and is_within(it, *limits)
    if kind := _REUSED.get(name):
        return lambda it: isinstance(it, kind)
    return None


def _leaves(value: Any) -> Iterator[Any]:
    pending = [value]
    while pending:
        match it := pending.pop():
            case dict():
                pending += it.values()
            case list() | tuple():
                pending += it[:_REMEMBERED_PER_CALL]
            case Some(inner):
                pending.append(inner)
            case int() | str() | bytes() | Principal() if not isinstance(it, bool):
                yield it
