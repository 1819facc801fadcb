"""Upgrades a fork, and reports what the real upgrade would break or lose."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cannery.candid import CandidSource, Interface
from cannery.errors import CandidError, UsageError
from cannery.network import install
from cannery.network.client import Target, _prepare, principal_of
from cannery.network.local import Network
from cannery.network.modules import ModuleSource
from cannery.network.reject import Reject
from cannery.testing.sandbox import Sandbox
from cannery.testing.wording import clipped
from cannery_emulator.legible import one_line
from cannery_emulator.values import Principal, describe

_INSTRUCTION_LIMITS = {"system": 1_000 * 10**9}
_INSTRUCTION_LIMIT = 300 * 10**9
# State grows, and so does the work of the hooks. At the limit, no upgrade can succeed.
_WORRYING_SHARE = 0.5


class ChangedAnswer(NamedTuple):
    call: str
    before: str
    after: str


@dataclass(frozen=True)
class Rehearsal:
    __module__ = "cannery.testing"

    failure: Reject | None
    """Why the upgrade fails, if it does."""
    instructions: dict[str, int]
    """Those of each hook."""
    instruction_share: float
    """How much of the limit the hooks and compiling used, from 0 to 1."""
    incompatible: dict[str, str] = field(default_factory=dict)
    """The methods that today's clients could no longer call, each with the reason."""
    changed: list[ChangedAnswer] = field(default_factory=list)
    timer_lost: bool = False
    open_calls: list[Principal] = field(default_factory=list)
    """The callees that the canister is waiting for."""

    @property
    def problems(self) -> list[str]:
        """One sentence for each. With none, the upgrade is safe as far as can be seen."""
        found = [f"The upgrade fails. {self.failure}"] if self.failure else []
        found += (f"Clients of {name} break: {why}." for name, why in self.incompatible.items())
        found += (f"{it.call} was {it.before}, and becomes {it.after}." for it in self.changed)
        if self.timer_lost:
            found.append("Its timers are lost. Set them again in post_upgrade.")
        if callees := ", ".join(map(str, self.open_calls)):
            found.append(f"It has calls open to {callees}. Stop it before the upgrade.")
        if not self.failure and self.instruction_share > _WORRYING_SHARE:
            found.append(
                f"The upgrade takes {self.instruction_share:.0%} of the instruction limit."
            )
        return found

    def __str__(self) -> str:
        share = f"It takes {self.instruction_share:.2%} of the instruction limit."
        return "\n".join(self.problems) or f"Nothing breaks, and nothing is lost. {share}"


def rehearse_upgrade(
    net: Network,
    canister: Target,
    module: ModuleSource,
    *args: Any,
    queries: Iterable[tuple[str, Sequence[Any]]] = (),
    candid: CandidSource | None = None,
    skip_pre_upgrade: bool = False,
    arg: bytes | None = None,
) -> Rehearsal:
    """Takes what `net.upgrade` does, and leaves `net` as it is.

    It compares the answers of every query that needs no argument, and of `queries`, which are
    pairs of a method and its arguments.
    """
    if not isinstance(net, Network):
        raise UsageError(f"A rehearsal takes a `Network` in this process, not {describe(net)}.")
    fork, principal = net.fork(), principal_of(canister)
    fork._core.configure('"instant"', 0)
    fork.tracing = True
    if fork._module_hash(principal) is None:
        raise UsageError(f"Canister {principal} has no module to upgrade.")
    old = fork._interface(principal)
    source = net._source(module) if isinstance(net, Sandbox) else module
    new, arg = _prepare(source, args, candid, arg, old, is_upgrade=True)
    timer, callees = fork._read(fork._core.commitments, principal)
    questions = _steady_answers(fork, principal, old, queries)

    mode = install.upgrade_mode(new, skip_pre_upgrade=skip_pre_upgrade)
    failure = None
    try:
        with fork.caller(net._caller()):
            trace = install.install(fork, principal, new, arg, mode).trace
    except Reject as reject:
        failure, trace = reject, reject.trace
    fork._remember(principal, new.interface)
    limit = _INSTRUCTION_LIMITS.get(fork.subnet_of(principal).kind, _INSTRUCTION_LIMIT)
    after = {} if failure else {it: _ask(fork, principal, old, *it) for it in questions}
    return Rehearsal(
        failure,
        instructions={it.kind: it.instructions for it in trace.executions} if trace else {},
        instruction_share=min(1, trace.instructions / limit) if trace else 0,
        incompatible=new.interface.breaks(old) if new.interface and old else {},
        changed=[
            ChangedAnswer(_show(old, *it), _brief(questions[it]), _brief(answer))
            for it, answer in after.items()
            if answer != questions[it]
        ],
        timer_lost=timer is not None and fork._read(fork._core.commitments, principal)[0] is None,
        open_calls=[Principal.from_bytes(it) for it in callees],
    )


_Question = tuple[str, bytes]


def _steady_answers(
    net: Network, canister: Principal, interface: Interface | None, extra: Iterable[Any]
) -> dict[_Question, str]:
    """An answer that changes with no upgrade, such as the time, says nothing of one."""
    methods = interface.methods if interface else {}
    questions = []
    for name, signature in methods.items():
        try:
            questions += [(name, signature.encode(()))] * signature.is_query
        except CandidError:
            continue
    for query in extra:
        if not (
            isinstance(query, tuple) and len(query) == 2 and isinstance(query[1], tuple | list)
        ):
            raise UsageError(f"A query is a pair like ('lookup', ['a']), not {describe(query)}.")
        if not interface or not interface.method(query[0]).is_query:
            raise UsageError(f"The canister has no Candid that makes {query[0]!r} a query.")
        questions.append((query[0], interface.method(query[0]).encode(tuple(query[1]))))
    later = net.fork()
    later.tick()
    answers = {it: _ask(net, canister, interface, *it) for it in questions}
    return {it: old for it, old in answers.items() if _ask(later, canister, interface, *it) == old}


def _ask(
    net: Network, canister: Principal, interface: Interface | None, method: str, arg: bytes
) -> str:
    """As a client of today reads it."""
    assert interface
    try:
        return interface.method(method).format(net.query(canister, method, arg))
    except Reject as reject:
        return f"a reject ({reject.error_code})"
    except CandidError:
        return "a reply of another type"


def _show(interface: Interface | None, method: str, arg: bytes) -> str:
    assert interface
    return _brief(method + interface.method(method).format_arguments(arg))


def _brief(text: str) -> str:
    return clipped(one_line(text))
