"""The network that tests are given, which remembers enough to explain a failure."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from cannery.candid import CandidSource
from cannery.errors import UsageError
from cannery.network import install
from cannery.network.call import Exchange
from cannery.network.client import MANAGEMENT, Target, _prepare, principal_of
from cannery.network.copy_on_write import CopyOnWrite
from cannery.network.handle import Canister
from cannery.network.local import Network
from cannery.network.modules import Built, Module, ModuleSource, is_name
from cannery_emulator import _native
from cannery_emulator.values import Principal

if TYPE_CHECKING:
    from cannery.project.release import Release
    from cannery.testing.builds import Builds

DEPLOYER = Principal.named("default")
USERS = {name: Principal.named(name) for name in ("alice", "bob", "carol")}

_CALLS_KEPT = 10
# One deploy makes enough of these to push every other call out.
_CHORES = "upload_chunk", "stored_chunks", "clear_chunk_store"


class Sent(NamedTuple):
    caller: Principal
    canister: Principal
    method: str
    arg: bytes
    exchange: Exchange


class Installed(NamedTuple):
    name: str | None
    load: Callable[[], tuple[Module, bytes]]
    """Gives the module, and the argument for an upgrade to it."""


class Snapshot(NamedTuple):
    core: _native.Saved
    interfaces: CopyOnWrite[Principal, Any]
    installed: CopyOnWrite[Principal, Installed]
    names: CopyOnWrite[Principal, str]


class Sandbox(Network):
    """It adds no public name to `Network`. A module's name is looked up in `builds`."""

    def __init__(self, builds: Callable[[], "Builds"], *, seed: int, **options: Any) -> None:
        if options.get("state_dir") is not None:
            raise UsageError("Tests are rolled back, so their network cannot have a `state_dir`.")
        super().__init__(seed=seed, **options)
        self._seed = seed
        self._builds = builds
        self._installed: CopyOnWrite[Principal, Installed] = CopyOnWrite()
        self._sent: deque[Sent] = deque(maxlen=_CALLS_KEPT)
        self._undone: tuple[BaseException, Sandbox] | None = None

    def deploy(self, module: ModuleSource, *init_args: Any, **options: Any) -> Canister:
        source = self._source(module)
        if source is not module and options.get("candid") is None:
            options["candid"] = self._builds().loose_candid(str(module))
        canister = super().deploy(source, *init_args, **options)
        name = Path(module).name.partition(".")[0] if isinstance(module, str | PathLike) else None
        self._note(canister.id, name, source, init_args, options.get("candid"), options.get("arg"))
        return canister

    def upgrade(self, canister: Target, module: ModuleSource, *args: Any, **options: Any) -> None:
        source, principal = self._source(module), principal_of(canister)
        super().upgrade(canister, source, *args, **options)
        name = self._name_of(principal)
        self._note(principal, name, source, args, options.get("candid"), options.get("arg"))

    def fork(self) -> "Sandbox":
        fork = cast("Sandbox", super().fork())
        fork._installed, fork._sent, fork._undone = self._installed.copy(), self._sent.copy(), None
        return fork

    @contextmanager
    def rollback(self) -> Iterator[None]:
        installed, sent = self._installed.copy(), self._sent.copy()
        with super().rollback():
            try:
                yield
            except BaseException as error:
                self._undone = error, self._scene_of(error)
                raise
            finally:
                self._installed, self._sent = installed, sent

    def _scene_of(self, error: BaseException) -> "Sandbox":
        """The network as it was when `error` was raised, although a rollback came after."""
        return self._undone[1] if self._undone and self._undone[0] is error else self.fork()

    def _save(self) -> Snapshot:
        """Unlike `rollback`, these two need not nest."""
        core = self._core.save()
        return Snapshot(core, self._interfaces.copy(), self._installed.copy(), self._names.copy())

    def _restore(self, snapshot: Snapshot) -> None:
        self._core.restore(snapshot.core)
        self._interfaces, self._installed = snapshot.interfaces.copy(), snapshot.installed.copy()
        self._names = snapshot.names.copy()
        self._sent.clear()
        self._undone = None

    def _name_of(self, canister: Principal) -> str | None:
        known = self._installed.get(canister)
        return (known and known.name) or super()._name_of(canister)

    def _adopt_release(self, canister: Principal, release: "Release") -> Canister:
        module, arg = release.module, release.argument(is_upgrade=True)
        self._installed[canister] = Installed(release.name, lambda: (module, arg))
        self._names[canister] = release.name
        self._remember(canister, module.interface)
        return self.canister(canister)

    def _upgrade_in_place(self, canister: Principal) -> None:
        """To the module that it has, with the argument that it had."""
        module, arg = self._installed[canister].load()
        with self.caller(DEPLOYER):
            install.install(self, canister, module, arg, install.upgrade_mode(module))

    def _source(self, module: ModuleSource) -> ModuleSource:
        if not (isinstance(module, str) and is_name(module)):
            return module
        builds = self._builds()
        return Built(builds.project, module, builds.module(module))

    def _note(
        self,
        canister: Principal,
        name: str | None,
        source: ModuleSource,
        values: tuple[Any, ...],
        candid: CandidSource | None,
        arg: bytes | None,
    ) -> None:
        known = self._interfaces.get(canister)
        load = partial(_prepare, source, values, candid, arg, known, is_upgrade=True)
        self._installed[canister] = Installed(name, cache(load))

    def _send(self, *request: Any, **named: Any) -> Exchange:
        exchange = super()._send(*request, **named)
        _, caller, canister, method, arg, *_ = request
        if method not in _CHORES or canister != MANAGEMENT:
            self._sent.append(Sent(caller.__principal__(), canister, method, arg, exchange))
        return exchange


@contextmanager
def unreported(net: Network) -> Iterator[None]:
    """Keeps the calls that a tool makes for itself out of a failed test's report."""
    if not isinstance(net, Sandbox):
        yield
        return
    sent, net._sent = net._sent, deque(maxlen=0)
    try:
        yield
    finally:
        net._sent = sent
