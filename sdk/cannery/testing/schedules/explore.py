"""Runs the search, and cuts what it finds down to the shortest schedule that shows it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from cannery.errors import UsageError, suggest
from cannery.network.local import Network
from cannery.testing.sandbox import Sandbox
from cannery.testing.schedules import campaign, checks
from cannery.testing.schedules.invariant import Invariant
from cannery.testing.schedules.story import Counterexample, tell
from cannery.testing.schedules.walk import Bounds, Judge, Stage, Visit
from cannery_emulator.values import describe, is_whole

Fault = Literal["reject", "timeout", "trap"]
Check = Literal["stuck", "endless", "unstoppable", "inspect"]

_FAULTS = "reject", "timeout", "trap"
_CHECKS = "stuck", "endless", "unstoppable", "inspect"


@dataclass(frozen=True)
class Exploration:
    """Nothing was found in that many schedules, each of which ended in a state of its own."""

    __module__ = "cannery.testing"

    schedules: int
    exhaustive: bool
    """Whether those were all that there are, with up to `max_faults` faults in each."""
    steps: int


def explore(
    net: Network,
    scenario: Callable[[], object],
    *,
    invariant: Callable[..., object] | None = None,
    faults: Iterable[Fault] = (),
    max_faults: int = 3,
    every_message: bool = False,
    serializable: bool = False,
    skip: Iterable[Check] = (),
    budget: int = 5_000,
    seed: int | None = None,
    replay: str | None = None,
) -> Exploration:
    """Raises `Counterexample` if any schedule of the calls that `scenario` submits goes wrong.

    `invariant` fails by returning `False` or by an assertion. If it takes a parameter, it is given
    what `scenario` returned. After `budget` schedules, as many more are sampled from `seed`,
    which in a test is the run's by default, and otherwise 0. The network is left as it was found.
    """
    __tracebackhide__ = True
    if not isinstance(net, Network):
        raise UsageError(f"`explore` takes a `Network` in this process, not {describe(net)}.")
    if not callable(scenario):
        raise UsageError(
            f"The scenario is a function that submits calls, not {describe(scenario)}."
        )
    if seed is None:
        seed = net._seed % 2**63 if isinstance(net, Sandbox) else 0
    for name, value, least in (
        ("max_faults", max_faults, 0),
        ("budget", budget, 1),
        ("seed", seed, 0),
    ):
        if not is_whole(value, least, 2**63):
            raise UsageError(f"`{name}` is a whole number from {least}, not {describe(value)}.")
    if not isinstance(replay, str | None):
        raise UsageError(f"`replay` is a counterexample's token, not {describe(replay)}.")
    kinds, skipped = _names(faults, _FAULTS, "fault"), _names(skip, _CHECKS, "check")

    def run() -> Exploration:
        stage = Stage(net, scenario)
        bounds = Bounds(kinds, max_faults, stage.max_steps, budget, budget, seed, every_message)
        judges: list[Judge] = [checks.unanswered(stage)]
        if invariant is not None:
            judges.insert(0, Invariant(stage, invariant, every_message=every_message))
        if kinds and "stuck" not in skipped:
            judges.append(checks.StuckLock(stage))
        if serializable:
            judges.append(checks.Serializability(stage))

        def judge(visit: Visit) -> str | None:
            return next(filter(None, (each(visit) for each in judges)), None)

        report = _replay(stage, judge, replay) if replay else _search(stage, judge, bounds)
        if "endless" not in skipped:
            if replay:
                checks.ends(stage, replay)
            elif stage.tally()["cut_short"]:
                checks.ending(stage, bounds)
        if "unstoppable" not in skipped:
            checks.stopping(stage)
        if "inspect" not in skipped:
            checks.inspection(stage)
        return report

    with net.rollback():
        try:
            return run()
        except Counterexample as error:
            found = error
    # Raised outside, or the test's report would mix the calls and logs of other schedules.
    raise found.with_traceback(None)


def _names(given: Any, known: tuple[str, ...], what: str) -> list[str]:
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    for name in names:
        if name not in known:
            raise UsageError(f"There is no {what} {describe(name)}. {suggest(str(name), known)}")
    return [name for name in known if name in names]


def _replay(stage: Stage, judge: Judge, token: str) -> Exploration:
    visits = 0
    for visits, visit in enumerate(stage.replay(token), 1):
        if reason := judge(visit):
            raise tell(stage, token, reason, visits)
    return Exploration(schedules=1, exhaustive=False, steps=visits)


def _search(stage: Stage, judge: Judge, bounds: Bounds) -> Exploration:
    if failure := _first_failure(stage, judge, bounds):
        raise _shortest(stage, judge, bounds, failure)
    tally = stage.tally()
    campaign.count(tally["schedules"])
    is_whole_space = not (tally["is_over_budget"] or tally["cut_short"])
    return Exploration(tally["schedules"], is_whole_space, tally["steps"])


_Failure = tuple[Visit, str, str]
"""Where it was, its token and the reason."""


def _first_failure(stage: Stage, judge: Judge, bounds: Bounds) -> _Failure | None:
    for visit in stage.walk(bounds):
        if reason := judge(visit):
            return visit, stage.search.token(), reason
    return None


def _shortest(stage: Stage, judge: Judge, bounds: Bounds, failure: _Failure) -> Counterexample:
    """With the fewest faults, and of those, the fewest steps, as far as the budget can tell."""
    bounds = replace(bounds, budget=max(1, bounds.budget // 4), samples=bounds.samples // 8)
    for fewer in range(failure[0].faults):
        if simpler := _first_failure(stage, judge, replace(bounds, max_faults=fewer)):
            failure = simpler
            break
    while (visit := failure[0]).steps > 1:
        tighter = replace(bounds, max_faults=visit.faults, max_steps=visit.steps - 1)
        if not (shorter := _first_failure(stage, judge, tighter)):
            break
        failure = shorter
    return tell(stage, *failure[1:])
