"""A network in this process, on virtual time."""

import copy
import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import fields
from datetime import timedelta
from fractions import Fraction
from math import isfinite
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from cannery.candid import CandidSource, load
from cannery.errors import UsageError
from cannery.files import check_path
from cannery.network import queries
from cannery.network.call import Exchange
from cannery.network.checkpoint import Checkpoint, write_notes
from cannery.network.client import DEFAULT_CYCLES, Caller, Client, LogRecord, Target, principal_of
from cannery.network.copy_on_write import CopyOnWrite
from cannery.network.handle import Canister, Mode
from cannery.network.subnets import Subnet, SubnetRef
from cannery_emulator import _native
from cannery_emulator.paths import code_cache_dir
from cannery_emulator.plan import DEFAULT_PROFILE, TIMINGS, Plan, QueryPlan, SubnetPlan
from cannery_emulator.values import Principal, describe, is_text, is_whole

if TYPE_CHECKING:
    from cannery.network.manual import Hold, Message
    from cannery.network.outcalls import Outcall, Reply
    from cannery.network.watching import Frames, Profiling
    from cannery_emulator.traces import Document

T = TypeVar("T")

_START_NS = 1_767_225_600 * 10**9  # 2026-01-01T00:00:00Z
_MAX_LAG = 1_000


class Network(Client):
    """Nothing happens in it but during a call to it, and the same calls give the same results.

    `on_print` is given every `debug_print`, also those in queries, which no log keeps. With
    `backtraces=False`, traps name no functions. A `checkpoint` takes the place of the options
    that describe a new network, and a `state_dir` that holds a network already takes the place
    of both. Either keeps its `timing` and `lag` unless others are given; a new network's are
    `"instant"` and 0. With a `lag`, each query goes to a node up to that many heights behind.
    With `cycles_ledger`, it has the stand-in for that which a served network has.
    With `tracing=False`, a call has an answer, but no trace, costs or bill.
    """

    __module__ = "cannery"

    def __init__(
        self,
        subnets: Sequence[Subnet] = (Subnet(),),
        *,
        timing: Literal["instant", "mainnet"] | None = None,
        lag: int | None = None,
        profile: str = DEFAULT_PROFILE,
        seed: int = 0,
        state_dir: str | PathLike[str] | None = None,
        checkpoint: Checkpoint | str | PathLike[str] | None = None,
        backtraces: bool = True,
        on_print: Callable[[Principal, bytes], object] | None = None,
        cycles_ledger: bool = False,
        tracing: bool = True,
        query_cache_mib: int = QueryPlan().cache_mib,
        query_workers: int = QueryPlan().workers,
    ) -> None:
        super().__init__(Principal.named("default"))
        plan = Plan(_plan_of(subnets), str(profile))
        if timing not in (None, *TIMINGS):
            raise UsageError(f"`timing` is 'instant' or 'mainnet', not {describe(timing)}.")
        if lag is not None and not is_whole(lag, 0, _MAX_LAG):
            raise UsageError(f"`lag` is 0 to {_MAX_LAG} heights, not {describe(lag)}.")
        if not is_whole(seed, 0, 2**256 - 1):
            raise UsageError(f"`seed` is a whole number of up to 256 bits, not {describe(seed)}.")
        if state_dir is not None:
            check_path(state_dir, "`state_dir`")
        if on_print is not None and not callable(on_print):
            raise UsageError(f"`on_print` is a function, not {describe(on_print)}.")
        query_plan = queries.plan(query_cache_mib, query_workers)
        options = {"backtraces": bool(backtraces), "cycles_ledger": bool(cycles_ledger)}
        if_new = plan.genesis(seed=str(seed), time_ns=_START_NS, **options)
        self._on_print = on_print
        self._is_stored = state_dir is not None
        self._records: dict[str, dict[str, Any]] = {}
        if checkpoint is None:
            core = _native.Network(if_new, code_cache_dir())
        else:
            start = (
                checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint.load(checkpoint)
            )
            core = start._core.fork()
            self._records, self._interfaces = start._records, start._interfaces.copy()
            self._names = CopyOnWrite({principal: name for name, principal in start.names.items()})
        core.configure(json.dumps(timing), lag)
        if state_dir is not None:
            core = core.store_in(state_dir)
            core.configure(json.dumps(timing), lag)
            _warn(core.take_notices())
        core.set_queries(query_plan.to_json())
        self._adopt(core)
        self.tracing = tracing
        self._given = tuple(subnets) if checkpoint is None and state_dir is None else ()

    def _adopt(self, core: _native.Network) -> None:
        self._core = core
        if self._on_print:
            core.take_prints()

    def close(self) -> None:
        """Frees the network, and its `state_dir` for another to open."""
        _warn(self._core.close())

    @property
    def tracing(self) -> bool:
        """Changing it makes no difference to the state, but calls in flight lose their traces."""
        return self._tracing

    @tracing.setter
    def tracing(self, is_on: bool) -> None:
        self._tracing = bool(is_on)
        self._core.set_tracing(self._tracing)

    @property
    def time_ns(self) -> int:
        return self._core.time_ns()

    @property
    def height(self) -> int:
        """The first subnet's."""
        return self._core.height()

    @property
    def query_stats(self) -> queries.QueryStats:
        stats = json.loads(self._core.query_stats())
        return queries.QueryStats(*(stats[it.name] for it in fields(queries.QueryStats)))

    def tick(self, rounds: int = 1) -> None:
        """Runs rounds: a nanosecond apart, or under mainnet timing, the first subnet's next."""
        if not is_whole(rounds, 0, 2**63):
            raise UsageError(f"{describe(rounds)} is not a number of rounds.")
        self._run(self._core.tick, rounds)

    def advance(self, seconds: float | timedelta) -> None:
        """Moves time on, and runs what falls due on the way, at its time."""
        if isinstance(seconds, timedelta):
            nanoseconds = seconds // timedelta(microseconds=1) * 1000
        elif isinstance(seconds, int) or (isinstance(seconds, float) and isfinite(seconds)):
            nanoseconds = round(Fraction(seconds) * 10**9)
        else:
            raise UsageError(f"{describe(seconds)} is neither seconds nor a timedelta.")
        if nanoseconds < 0:
            raise UsageError("Time cannot go backwards. Use `rollback` or `fork` to return.")
        self._run(self._core.advance, min(nanoseconds, 2**64))

    def settle(self) -> None:
        """Runs rounds until no message is left. Heartbeats and timers yet to come do not count."""
        self._run(self._core.settle)

    def state_hash(self, subnet: SubnetRef | None = None) -> str:
        """Equal for two networks only if they are in the same state. A subnet's is the one that
        its checkpoints record."""
        return self._core.state_hash(None if subnet is None else self._place_of(subnet)).hex()

    def fork(self) -> "Network":
        """A copy that goes its own way. It costs the same whatever the size of the state."""
        fork = copy.copy(self)
        fork._interfaces, fork._names = self._interfaces.copy(), self._names.copy()
        fork._is_stored = False
        fork._adopt(self._core.fork())
        return fork

    def checkpoint(self, name: str | None = None) -> Checkpoint:
        """This moment, as a value. A `state_dir` has it on disk when this returns, and with a
        `name`, keeps it as `cannery checkpoint save` does."""
        if name is not None and not is_text(name):
            raise UsageError(f"A checkpoint's name is text, not {describe(name)}.")
        notes = write_notes(self._records)
        return Checkpoint(self._run(self._core.checkpoint, name, notes), notes, self._interfaces)

    @contextmanager
    def rollback(self) -> Iterator[None]:
        """Undoes whatever the block does. Handles stay good."""
        saved, interfaces, names = self._core.save(), self._interfaces.copy(), self._names.copy()
        try:
            yield
        finally:
            self._core.restore(saved)
            self._interfaces, self._names = interfaces, names

    def profiling(self, frames: "Frames" = "python") -> "AbstractContextManager[Profiling]":
        """Calls that run in the block have a `profile`. With `"wasm"`, a Python canister's is of
        the interpreter's own functions."""
        from cannery.network.watching import profiling

        return profiling(self, frames)

    def canister(
        self,
        canister: Target,
        *,
        caller: Caller | None = None,
        cycles: int | None = None,
        candid: CandidSource | None = None,
    ) -> Canister:
        """A network that began at a checkpoint also knows the names that its canisters had."""
        if isinstance(canister, str) and canister in self._records:
            canister = self._records[canister]["id"]
        return super().canister(canister, caller=caller, cycles=cycles, candid=candid)

    def deploy_snapshot(
        self,
        folder: str | PathLike[str],
        *,
        cycles: int = DEFAULT_CYCLES,
        subnet: SubnetRef | None = None,
        canister_id: Principal | str | None = None,
        candid: CandidSource | None = None,
        settings: dict[str, Any] | None = None,
    ) -> Canister:
        """As `deploy`, from what `icp canister snapshot download` wrote. No hook runs."""
        from cannery.network.downloaded import fill

        return fill(self, folder, candid, self._new_canister(cycles, subnet, canister_id, settings))

    def hold(
        self,
        *,
        caller: Target | None = None,
        callee: Target | None = None,
        method: str | None = None,
        replies: bool = False,
    ) -> "Hold":
        """Holds up the calls between canisters that match, or with `replies`, their answers."""
        from cannery.network.manual import Hold

        if method is not None and (replies or not is_text(method)):
            raise UsageError("`method` is a name, and is for requests: a reply carries none.")
        ends = {"caller": caller, "callee": callee}
        ids = {key: None if it is None else str(principal_of(it)) for key, it in ends.items()}
        match = json.dumps({**ids, "method": method, "replies": bool(replies)})
        return Hold(self, self._core.hold(match))

    def held(self) -> "list[Message]":
        """Runs the network until it is quiet, and lists what is held, oldest first."""
        from cannery.network.manual import held

        self.settle()
        return held(self)

    def mock_http(self, handler: "Callable[[Outcall], Reply] | None") -> None:
        """Answers outcalls from now on. `handler` is called once for each node, as a server is."""
        from cannery.network.outcalls import for_core

        if handler is not None and not callable(handler):
            raise UsageError(f"A mock is a function of a request, not {describe(handler)}.")
        self._core.set_mock(None if handler is None else for_core(handler))

    def outcalls(self) -> "list[Outcall]":
        """Runs the network until it is quiet, and lists the outcalls that wait for an answer."""
        from cannery.network.outcalls import waiting

        self.settle()
        return waiting(self)

    def stand_in(
        self,
        actor: object,
        candid: CandidSource,
        *,
        canister_id: Principal | str | None = None,
        subnet: SubnetRef | None = None,
    ) -> Canister:
        """A canister whose methods are those of a copy of `actor`, which forks with the network.

        A method that has a keyword-only `caller` is given it. It rejects by raising `Reject`, and
        any other exception is a trap.
        """
        from cannery.network.stand_in import module_for

        if self._is_stored:
            raise UsageError("A stand-in cannot be kept in a state_dir. Use fork().")
        module = module_for(actor, load(candid))
        canister = self.deploy(
            module, candid=candid, arg=b"", canister_id=canister_id, subnet=subnet
        )
        self._names[canister.id] = type(actor).__name__
        return canister

    def balance(self, canister: Target) -> int:
        return self._read(self._core.balance, canister)

    def logs(self, canister: Target) -> list[LogRecord]:
        return [LogRecord(*record) for record in self._read(self._core.logs, canister)]

    def _read(self, read: Callable[[bytes], T | None], canister: Target) -> T:
        principal = principal_of(canister)
        if (value := read(bytes(principal))) is None:
            raise UsageError(f"There is no canister {principal} on this network.")
        return value

    def _run(self, action: Callable[..., T], *arguments: Any) -> T:
        try:
            return action(*arguments)
        finally:
            # A query has none, and asking would make it wait for another thread's update.
            if self._is_stored and action != self._core.query:
                _warn(self._core.take_notices())
            if self._on_print:
                for canister, text in self._core.take_prints():
                    self._on_print(Principal.from_bytes(canister), text)

    def _send(
        self,
        mode: Mode,
        caller: Caller,
        canister: Principal,
        method: str,
        arg: bytes,
        via: Principal | None,
    ) -> Exchange:
        request = bytes(caller.__principal__()), bytes(canister), method, arg, via and bytes(via)
        exchange: Exchange = self._run(getattr(self._core, mode), (*request, None))
        return exchange

    def _wait(self, exchange: _native.Call) -> None:
        self._run(self._core.wait, exchange)

    def _metadata(self, canister: Principal, name: str) -> bytes | None:
        return self._core.metadata(bytes(canister), name)

    def _module_hash(self, canister: Principal) -> bytes | None:
        return self._core.module_hash(bytes(canister))

    def _exists(self, canister: Principal) -> bool:
        return self._core.balance(bytes(canister)) is not None

    def _host_of(self, canister: Principal) -> int | None:
        return self._core.host_of(bytes(canister))

    def _describe_subnets(self) -> list[dict[str, Any]]:
        subnets: list[dict[str, Any]] = json.loads(self._core.describe())["subnets"]
        return subnets

    def _order(self, verb: Literal["inject", "heal", "migrate"], **arguments: Any) -> None:
        if verb == "migrate":
            canister = bytes(Principal(arguments["canister"]))
            self._run(self._core.migrate, canister, arguments["subnet"])
        else:
            fault = json.dumps(arguments["fault"])
            self._run(getattr(self._core, verb), arguments["subnet"], fault)

    def _summaries(self, canisters: Iterable[Principal] | None) -> "dict[Principal, Document]":
        ids = self._core.canister_ids() if canisters is None else map(bytes, canisters)
        found = ((it, self._core.summary(it)) for it in ids)
        return {Principal.from_bytes(it): json.loads(text) for it, text in found if text}

    def _now_ns(self) -> int:
        return self.time_ns

    def _pass_a_round(self) -> None:
        self.tick()


def _warn(notices: list[str]) -> None:
    for notice in notices:
        warnings.warn(notice, RuntimeWarning, stacklevel=3)


def _plan_of(subnets: Sequence[Subnet]) -> tuple[SubnetPlan, ...]:
    if not isinstance(subnets, Sequence) or not all(isinstance(it, Subnet) for it in subnets):
        raise UsageError(f"`subnets` is a list of `Subnet`, not {describe(subnets)}.")
    return tuple(SubnetPlan(it.name, it.kind, it.nodes) for it in subnets)
