"""A canister under test: the steps that can be taken on it, and what comes of each."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from hypothesis import strategies as st

from cannery import candid
from cannery.errors import CanneryError, UsageError, suggest
from cannery.network.client import MANAGEMENT, Target, principal_of
from cannery.network.handle import Canister
from cannery.network.local import Network
from cannery.network.reject import Reject
from cannery.testing import steps
from cannery.testing.sandbox import DEPLOYER, USERS, Sandbox, unreported
from cannery.testing.steps import Advance, Call, Memory, Step, Upgrade
from cannery.testing.strategies import Strategy, known_principals
from cannery.testing.wording import candid_text, who, with_names
from cannery_emulator._native import Signature
from cannery_emulator.legible import without_advice
from cannery_emulator.values import Principal, RejectCode, describe

CALLERS = DEPLOYER, USERS["alice"], USERS["bob"], Principal.anonymous()

_BUSY_MESSAGES = 100
_TRAP = "[TRAP]: "


class Outcome(NamedTuple):
    step: Step
    """As it was taken, so that it can be taken again."""
    time_ns: int
    """When it began."""
    reply: Any = None
    error: CanneryError | None = None
    """A reject, or else why there was no answer or it did not decode."""
    trap: str | None = None
    """What trapped, which may also be a timer that ran meanwhile."""
    instructions: int = 0


class Subject:
    def __init__(
        self,
        canister: Canister,
        *,
        methods: Iterable[str] | None = None,
        arguments: Mapping[str, st.SearchStrategy[tuple[Any, ...]]] | None = None,
        callers: Iterable[Target] = CALLERS,
        time: bool = True,
        upgrade: bool | Callable[[], object] = True,
    ) -> None:
        if not (isinstance(canister, Canister) and isinstance(canister._client, Network)):
            given = describe(canister)
            raise UsageError(f"Expected a handle on a network in this process, not {given}.")
        self.canister, self.net = canister, canister._client
        self.interface = canister._interface()
        names = self.interface.methods if methods is None else _listed("methods", methods)
        signatures = {name: self.interface.method(name) for name in names}
        users = [principal_of(it) for it in _listed("callers", callers)]
        chosen = _checked({} if arguments is None else arguments, signatures)
        self._calls = steps.calls(signatures, users, known_principals(users, self.net), chosen)
        if not self._calls:
            raise UsageError(f"Canister {canister.id} has no method that can be called.")
        self._time = time
        self._upgrade = self._way_to_upgrade(upgrade)

    def plans(self, most: int, without: Collection[str] = ()) -> st.SearchStrategy[list[Step]]:
        calls = [it for name, it in self._calls.items() if name not in without]
        return steps.plans(calls, most, time=self._time, upgrades=bool(self._upgrade))

    def play(self, plan: Iterable[Step]) -> Iterator[Outcome]:
        """Takes each step when it is asked for the outcome."""
        memory = Memory()
        for step in plan:
            if isinstance(step, Call):
                args = memory.fill(step.args)
                outcome = self.take(replace(step, args=args))
                memory.remember(args)
                memory.remember(outcome.reply)
                yield outcome
            else:
                yield self.take(step)

    def take(self, step: Step) -> Outcome:
        outcome = Outcome(step, self.net.time_ns)
        try:
            match step:
                case Call(caller, method, args):
                    handle = Canister(self.net, self.canister.id, caller, self.canister._cycles)
                    call = handle[method].call(*args)
                    outcome = outcome._replace(instructions=call.instructions or 0)
                    return outcome._replace(reply=call.result())
                case Advance(seconds):
                    return self._advance(outcome, seconds)
                case Upgrade():
                    assert self._upgrade
                    self._upgrade()
                    return outcome
        except Reject as reject:
            is_trap = reject.code == RejectCode.CANISTER_ERROR
            trap = without_advice(str(reject)) if is_trap else None
            return outcome._replace(error=reject, trap=trap)
        except CanneryError as error:
            if not isinstance(step, Call):
                raise
            return outcome._replace(error=error)

    def status(self, canister: Principal) -> Any:
        """By a query, which runs no round."""
        method = candid.management().method("canister_status")
        request = method.encode(({"canister_id": canister},))
        with unreported(self.net):
            return method.decode(self.net.query(MANAGEMENT, "canister_status", request))

    def module_bytes(self) -> int:
        """Zero if the caller may not ask."""
        with suppress(Reject):
            return int(self.status(self.canister.id)["memory_metrics"]["wasm_binary_size"])
        return 0

    def encode(self, call: Call) -> bytes:
        return self.interface.method(call.method).encode(call.args)

    def argument_text(self, call: Call) -> str:
        return candid_text(self.encode(call), self.interface.method(call.method))

    def tell(self, story: Sequence[Step]) -> str:
        """A numbered line for each step."""
        return "\n".join(f"  {number}. {self._line(it)}" for number, it in enumerate(story, 1))

    def _line(self, step: Step) -> str:
        match step:
            case Call(caller, method):
                return f"{who(caller)}: {method}{with_names(self.argument_text(step))}"
            case Advance(seconds):
                return f"advance {seconds:,} s"
            case Upgrade():
                return "upgrade"

    def _advance(self, outcome: Outcome, seconds: int) -> Outcome:
        """It ends early where timers keep the network busy, as a month of them would take hours."""
        net, passed, trap = self.net, 0, None
        limit = self._messages_run() + _BUSY_MESSAGES
        logged = {it.index for it in net.logs(self.canister)}
        while passed < seconds and trap is None and self._messages_run() < limit:
            piece = min(3 * passed + 1, seconds - passed)
            net.advance(piece)
            passed += piece
            new = (it.text for it in net.logs(self.canister) if it.index not in logged)
            trap = next((it.removeprefix(_TRAP) for it in new if it.startswith(_TRAP)), None)
        return outcome._replace(step=Advance(passed), trap=trap)

    def _messages_run(self) -> int:
        """A canister's version rises with each. Only its controllers may ask for it."""
        total = 0
        for canister in {self.canister.id, *self.net._interfaces}:
            with suppress(Reject):
                total += self.status(canister)["version"]
        return total

    def _way_to_upgrade(self, upgrade: bool | Callable[[], object]) -> Callable[[], object] | None:
        if callable(upgrade):
            return upgrade
        if not isinstance(upgrade, bool):
            raise UsageError(f"`upgrade` is True, False or a function, not {describe(upgrade)}.")
        if not upgrade:
            return None
        if isinstance(self.net, Sandbox) and self.canister.id in self.net._installed:
            return partial(self.net._upgrade_in_place, self.canister.id)
        raise UsageError(
            "Only the `net` fixture knows which module to upgrade its canisters to. Pass "
            "`upgrade=lambda: net.upgrade(canister, module)`, or `upgrade=False`."
        )


def _checked(arguments: object, signatures: Mapping[str, Signature]) -> dict[str, Strategy]:
    """A draw that does not fit its method is the test's mistake, and not the canister's."""

    def fitting(name: str, drawn: object) -> object:
        if not isinstance(drawn, tuple):
            raise UsageError(f"The strategy for {name} must draw tuples, not {describe(drawn)}.")
        with candid.about(f"The strategy for {name}"):
            signatures[name].encode(drawn)
        return drawn

    if not isinstance(arguments, Mapping) or not all(
        isinstance(it, st.SearchStrategy) for it in arguments.values()
    ):
        raise UsageError(f"`arguments` maps methods to strategies, not {describe(arguments)}.")
    for name in arguments:
        if name not in signatures:
            advice = suggest(str(name), signatures)
            raise UsageError(f"`arguments` names {name!r}, which is never called. {advice}")
    return {name: it.map(partial(fitting, name)) for name, it in arguments.items()}


def _listed(option: str, items: Iterable[Any]) -> list[Any]:
    if isinstance(items, str) or not isinstance(items, Iterable) or not (listed := list(items)):
        raise UsageError(f"`{option}` is a list of one or more, not {describe(items)}.")
    return listed
