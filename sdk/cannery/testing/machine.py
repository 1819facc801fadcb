"""A stateful test, made from a canister's interface."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from hypothesis.strategies import SearchStrategy

from cannery.errors import UsageError
from cannery.network.client import Target
from cannery.network.handle import Canister
from cannery.network.reject import Reject
from cannery.testing.model import disagreement, modelled_methods
from cannery.testing.sandbox import Sandbox
from cannery.testing.search import Failure, Problem, attempt, search
from cannery.testing.steps import Call, Upgrade
from cannery.testing.subject import CALLERS, Outcome, Subject
from cannery.testing.verdict import holds
from cannery_emulator.values import describe, is_whole

Invariant = TypeVar("Invariant", bound=Callable[..., object])


class Machine:
    """Calls a canister's methods as several callers, moves time on and upgrades it, at random.

    `model` is a class with methods named as the canister's, whose results it must match. With one,
    `methods` defaults to the model's. `arguments` has strategies for the methods whose types say
    too little. `upgrade` may be a function that does the upgrading.
    """

    __module__ = "cannery.testing"

    def __init__(
        self,
        canister: Canister,
        *,
        model: Callable[[], object] | None = None,
        methods: Iterable[str] | None = None,
        arguments: Mapping[str, SearchStrategy[tuple[Any, ...]]] | None = None,
        callers: Iterable[Target] = CALLERS,
        time: bool = True,
        upgrade: bool | Callable[[], object] = True,
        allow_traps: bool = False,
    ) -> None:
        self._model = model
        self._modelled: list[str] = []
        if model is not None and isinstance(canister, Canister):
            self._modelled = modelled_methods(model, canister._interface())
            methods = self._modelled if methods is None else methods
        self._subject = Subject(
            canister,
            methods=methods,
            arguments=arguments,
            callers=callers,
            time=time,
            upgrade=upgrade,
        )
        self._allow_traps = allow_traps
        self._invariants: list[tuple[Callable[..., object], bool]] = []

    def invariant(self, check: Invariant) -> Invariant:
        """Adds a check for after every step. It fails by raising, or by returning a false value
        other than `None`. If it has a parameter, it is given the model."""
        if not callable(check):
            raise UsageError(f"An invariant is a function, not {describe(check)}.")
        parameters = inspect.signature(check).parameters.values()
        takes_model = any(it.default is it.empty for it in parameters)
        if takes_model and self._model is None:
            raise UsageError(f"{_title(check)} takes the model, but the machine has none.")
        self._invariants.append((check, takes_model))
        return check

    def run(self, *, runs: int = 100, steps: int = 30, seed: int | None = None) -> None:
        """Raises an `AssertionError` with the shortest steps that fail. The network is left as it
        was. `seed` defaults to that of the `net` fixture, or else 0."""
        __tracebackhide__ = True
        subject = self._subject
        if seed is None:
            seed = subject.net._seed if isinstance(subject.net, Sandbox) else 0
        for name, value, least in (("runs", runs, 1), ("steps", steps, 1), ("seed", seed, 0)):
            if not is_whole(value, least, 2**256):
                raise UsageError(f"`{name}` is a whole number from {least}, not {describe(value)}.")
        failure = attempt(subject, self._judge, [])
        if failure := failure or search(subject, self._judge, subject.plans(steps), runs, seed):
            self._fail(failure, seed)

    def _fail(self, failure: Failure, seed: int) -> None:
        __tracebackhide__ = True
        from cannery_emulator.legible import printable

        story = "That is so from the start, before any step."
        if failure.steps:
            story = f"The shortest steps, with seed {seed}:\n{self._subject.tell(failure.steps)}"
        # Raised at the scene, so that the test's report has the calls and the logs.
        with self._subject.net.rollback():
            for step in failure.steps:
                self._subject.take(step)
            message = printable(f"{failure.problem.text}\n{story}")
            raise AssertionError(message) from failure.problem.cause

    def _judge(self, outcomes: Iterator[Outcome]) -> Problem | None:
        model = self._model() if self._model else None
        if problem := self._broken_invariant(model):
            return problem
        for outcome in outcomes:
            if problem := self._bad_outcome(model, outcome) or self._broken_invariant(model):
                return problem
        return None

    def _bad_outcome(self, model: object, outcome: Outcome) -> Problem | None:
        step, error = outcome.step, outcome.error
        if isinstance(step, Upgrade) and error:
            return Problem("upgrade", f"The upgrade failed. {outcome.trap or error}")
        name = step.method if isinstance(step, Call) else "A timer or heartbeat"
        if error and not isinstance(error, Reject):
            return Problem(("failed", name), f"{name} failed. {error}")
        if isinstance(step, Call) and name in self._modelled:
            try:
                difference = disagreement(model, step, outcome)
            except Exception as cause:  # noqa: BLE001  (the user's code)
                return Problem(("raised", name), f"The model's {name} raised {cause!r}.", cause)
            return Problem(("model", name), difference) if difference else None
        if outcome.trap is not None and not self._allow_traps:
            return Problem(("trap", name), f"{name} trapped. {outcome.trap}")
        return None

    def _broken_invariant(self, model: object) -> Problem | None:
        for place, (check, takes_model) in enumerate(self._invariants):
            try:
                with self._subject.net.rollback():
                    verdict = check(model) if takes_model else check()
            except Exception as cause:  # noqa: BLE001  (the user's code)
                return Problem(place, f"{_title(check)} does not hold.", cause)
            if not holds(verdict):
                return Problem(place, f"{_title(check)} does not hold.")
        return None


def _title(check: Any) -> str:
    name = getattr(check, "__name__", repr(check))
    if name == "<lambda>":
        return f"The invariant on line {check.__code__.co_firstlineno}"
    return f"The invariant {name}"
