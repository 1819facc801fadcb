"""The surface that a network in this process and a connection over HTTP have in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol, Self

from cannery import candid as interfaces
from cannery.candid import NO_ARGUMENTS, CandidSource, Interface
from cannery.errors import CanneryError, Halted, UsageError
from cannery.network.call import Call, Exchange
from cannery.network.copy_on_write import CopyOnWrite
from cannery.network.handle import Canister, Mode
from cannery.network.subnets import Subnet, SubnetRef, Subnets
from cannery_emulator.values import Principal, describe, fields_of, is_text, is_whole

if TYPE_CHECKING:
    from cannery.network.bill import Bill
    from cannery.network.glossary import Glossary
    from cannery.network.modules import Module, ModuleSource
    from cannery_emulator.traces import Document

MANAGEMENT = Principal.from_bytes(b"")
DEFAULT_CYCLES = 10**14


class Caller(Protocol):
    """A `Principal`, an `Identity` or a handle."""

    def __principal__(self) -> Principal: ...


Target = Caller | str


@dataclass(frozen=True)
class LogRecord:
    __module__ = "cannery"

    index: int
    time_ns: int
    content: bytes

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")

    def __str__(self) -> str:
        return self.text


_callers: ContextVar[Mapping["Client", Caller]] = ContextVar(
    "callers", default=MappingProxyType({})
)


def principal_of(target: Target) -> Principal:
    if isinstance(target, str):
        return Principal(target)
    if not hasattr(type(target), "__principal__"):
        raise UsageError(f"{describe(target)} is not a principal, a handle or an identity.")
    return target.__principal__()


class Client(Subnets):
    def __init__(self, default_caller: Caller) -> None:
        self._default_caller = default_caller
        self._interfaces: CopyOnWrite[Principal, Interface] = CopyOnWrite()
        self._names: CopyOnWrite[Principal, str] = CopyOnWrite()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def balance(self, canister: Target) -> int:
        """The canister's cycles."""

    @abstractmethod
    def logs(self, canister: Target) -> list[LogRecord]:
        """The records that the canister's log holds, oldest first."""

    @property
    def management(self) -> Canister:
        """A handle on `aaaaa-aa`."""
        return Canister(self, MANAGEMENT)

    def deploy(
        self,
        module: "ModuleSource",
        *init_args: Any,
        cycles: int = DEFAULT_CYCLES,
        subnet: SubnetRef | None = None,
        canister_id: Principal | str | None = None,
        candid: CandidSource | None = None,
        settings: dict[str, Any] | None = None,
        arg: bytes | None = None,
    ) -> Canister:
        """Creates a canister and installs `module` in it. The creation fee comes out of `cycles`.

        `canister_id` is one that it has on mainnet. Without `subnet`, it goes to the subnet that
        hosts that id, or else to the first. `settings` are the management canister's. `arg` is
        the init arguments, already encoded. A project's canister that is given none has those of
        the project's files.
        """
        from cannery.network import install

        loaded, arg = _prepare(module, init_args, candid, arg)
        with self._new_canister(cycles, subnet, canister_id, settings) as canister:
            install.install(self, canister, loaded, arg, "install")
        self._remember(canister, loaded.interface)
        if isinstance(module, str | PathLike):
            self._names[canister] = Path(module).name.partition(".")[0]
        return Canister(self, canister)

    @contextmanager
    def _new_canister(
        self,
        cycles: int,
        subnet: SubnetRef | None,
        canister_id: Principal | str | None,
        settings: dict[str, Any] | None,
    ) -> Iterator[Principal]:
        """An empty canister for the block to fill. If that fails, the canister is deleted."""
        from cannery.network import install

        place = None if subnet is None else self._place_of(subnet)
        wanted = None if canister_id is None else principal_of(canister_id)
        settings = _check_settings(settings)
        # Other controllers are set last, since they may not include the one who is deploying.
        controllers = settings.pop("controllers", None)
        canister = install.create(self, cycles, settings, place, wanted)
        try:
            yield canister
            if controllers is not None:
                handover = {"canister_id": canister, "settings": {"controllers": controllers}}
                self.management.update_settings(handover)
        except CanneryError:
            with suppress(CanneryError):
                install.discard(self, canister)
            raise

    def upgrade(
        self,
        canister: Target,
        module: "ModuleSource",
        *args: Any,
        candid: CandidSource | None = None,
        skip_pre_upgrade: bool = False,
        arg: bytes | None = None,
    ) -> None:
        """Upgrades without stopping first. Handles take the new module's Candid, if it has any."""
        from cannery.network import install

        principal = principal_of(canister)
        known = self._interfaces.get(principal)
        loaded, arg = _prepare(module, args, candid, arg, known, is_upgrade=True)
        mode = install.upgrade_mode(loaded, skip_pre_upgrade=skip_pre_upgrade)
        install.install(self, principal, loaded, arg, mode)
        self._remember(principal, loaded.interface)

    def canister(
        self,
        canister: Target,
        *,
        caller: Caller | None = None,
        cycles: int | None = None,
        candid: CandidSource | None = None,
    ) -> Canister:
        """A handle on this network. With `cycles`, its calls come from a proxy canister."""
        principal = principal_of(canister)
        caller = None if caller is None else self._check_caller(caller)
        interface = None if candid is None else interfaces.load(candid)
        if cycles is not None:
            from cannery.network import proxy

            if not is_whole(cycles, 0, proxy.MAX_CYCLES):
                raise UsageError(f"A call can carry 0 to 2**100 cycles, not {describe(cycles)}.")
            proxy.ensure(self)
        if not interface and isinstance(canister, Canister) and principal not in self._interfaces:
            interface = canister._client._interfaces.get(principal)
        self._remember(principal, interface)
        return Canister(self, principal, caller, cycles)

    def subnet_of(self, canister: Target) -> Subnet:
        principal = principal_of(canister)
        if (place := self._host_of(principal)) is None:
            raise UsageError(f"No subnet of this network hosts {principal}.")
        return self.subnets[place]

    def migrate(self, canister: Target, subnet: SubnetRef) -> None:
        """Moves a canister with its id, state, cycles and open calls, while the others go on."""
        principal, place = principal_of(canister), self._place_of(subnet)
        with suppress(Halted):  # it is between subnets, and the order waits for that move to end
            if not self._exists(principal):
                raise UsageError(f"There is no canister {principal} on this network.")
        self._order("migrate", canister=str(principal), subnet=place)

    @contextmanager
    def caller(self, caller: Caller) -> Iterator[None]:
        """Calls made in the block, by this thread or task, come from `caller`."""
        token = _callers.set({**_callers.get(), self: self._check_caller(caller)})
        try:
            yield
        finally:
            _callers.reset(token)

    def billing(self, *canisters: Target) -> "AbstractContextManager[Bill]":
        """The bill for all that happens during a `with` block, to those canisters or to all."""
        from cannery.network.period import billing

        return billing(self, [principal_of(it) for it in canisters] or None)

    def update(self, canister: Target, method: str, arg: bytes = NO_ARGUMENTS) -> bytes:
        reply: bytes = self._call_raw("update", canister, method, arg).result()
        return reply

    def query(self, canister: Target, method: str, arg: bytes = NO_ARGUMENTS) -> bytes:
        reply: bytes = self._call_raw("query", canister, method, arg).result()
        return reply

    def submit(self, canister: Target, method: str, arg: bytes = NO_ARGUMENTS) -> Call:
        return self._call_raw("submit", canister, method, arg)

    def _call_raw(self, mode: Mode, canister: Target, method: str, arg: bytes) -> Call:
        if not is_text(method) or not isinstance(arg, bytes):
            given = f"{describe(method)} and {describe(arg)}"
            raise UsageError(f"A raw call takes a method's name and bytes, not {given}.")
        if not isinstance(canister, Canister):
            canister = Canister(self, principal_of(canister))
        return self._call(mode, canister, method, arg, bytes)

    def _call(
        self, mode: Mode, to: Canister, method: str, arg: bytes, decode: Callable[[bytes], Any]
    ) -> Call:
        caller = to._caller or self._caller()
        if to._cycles is None:
            exchange = self._send(mode, caller, to.id, method, arg, to._via)
            return Call(exchange, self._wait, decode, self)

        from cannery.network import proxy

        proxy.ensure(self)  # a rollback may have taken it away
        wrapped = proxy.wrap(to.id, method, arg, to._cycles)
        mode = "submit" if mode == "submit" else "update"
        outer = self._send(mode, caller, proxy.PROXY, "forward", wrapped, None)
        return Call(proxy.Forwarded(outer), lambda _: self._wait(outer), decode, self)

    def _caller(self) -> Caller:
        return _callers.get().get(self, self._default_caller)

    def _glossary(self) -> "Glossary":
        from cannery.network.glossary import Glossary
        from cannery.network.proxy import PROXY

        known = {self._default_caller.__principal__(): "default", PROXY: "proxy"}
        return Glossary(lambda it: self._name_of(it) or known.get(it), self._interface)

    def _replay_with_profiles(self, trace: "Document") -> "Document":
        raise UsageError("The call was not profiled. Make it inside `with net.profiling():`.")

    def _name_of(self, canister: Principal) -> str | None:
        return self._names.get(canister)

    def _interface(self, canister: Principal) -> Interface | None:
        if known := self._interfaces.get(canister):
            return known
        if canister == MANAGEMENT:
            return interfaces.management()
        return self._installed_interface(canister)

    def _installed_interface(self, canister: Principal) -> Interface | None:
        return interfaces.from_metadata(
            lambda name: self._metadata(canister, name), with_init=False
        )

    def _remember(self, canister: Principal, interface: Interface | None) -> None:
        if interface:
            self._interfaces[canister] = interface

    def _check_caller(self, caller: Caller) -> Caller:
        return principal_of(caller)

    @abstractmethod
    def _send(
        self,
        mode: Mode,
        caller: Caller,
        canister: Principal,
        method: str,
        arg: bytes,
        via: Principal | None,
    ) -> Exchange: ...

    @abstractmethod
    def _wait(self, exchange: Any) -> None:
        """Returns once an exchange that `_send` made has its answer."""

    @abstractmethod
    def _metadata(self, canister: Principal, name: str) -> bytes | None: ...

    @abstractmethod
    def _module_hash(self, canister: Principal) -> bytes | None: ...

    @abstractmethod
    def _exists(self, canister: Principal) -> bool: ...

    @abstractmethod
    def _summaries(self, canisters: Iterable[Principal] | None) -> "dict[Principal, Document]":
        """The core's summary of each of those that exists. `None` stands for all."""

    @abstractmethod
    def _now_ns(self) -> int: ...

    @abstractmethod
    def _pass_a_round(self) -> None: ...


def _check_settings(settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """A copy of settings that are known to encode, so that a slip in them changes nothing."""
    with interfaces.about("`settings`"):
        request = {"canister_id": MANAGEMENT, "settings": {} if settings is None else settings}
        interfaces.management().method("update_settings").encode((request,))
    return fields_of(settings) or {}


def _prepare(
    source: "ModuleSource",
    values: tuple[Any, ...],
    did: CandidSource | None,
    arg: bytes | None,
    fallback: Interface | None = None,
    *,
    is_upgrade: bool = False,
) -> tuple["Module", bytes]:
    """Everything that can be wrong with a module and its arguments, before anything changes."""
    from cannery.network import modules

    source = modules.resolve(source)
    if arg is None and not values and isinstance(source, modules.Built):
        arg = source.declared_argument(is_upgrade=is_upgrade)
    module = modules.load(source, did)
    module = replace(module, interface=module.interface or fallback)
    if arg is None:
        return module, module.encode_init(values)
    if values or not isinstance(arg, bytes):
        raise UsageError("`arg=` takes bytes, in place of any other init arguments.")
    return module, arg
