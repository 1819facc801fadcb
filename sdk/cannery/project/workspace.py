"""One of a project's environments: its network and its canisters. `cannery call` imports this."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cannery import candid
from cannery.candid import Interface
from cannery.errors import UsageError, suggest
from cannery.identity import Identity
from cannery.network.remote import Connection
from cannery.project.ids import ConnectedIds, Ids, Record
from cannery.project.root import LOCAL, artifact, find_root, state_dir
from cannery.project.site import Site, find_site
from cannery.project.stage import Stage
from cannery_emulator import _native, control
from cannery_emulator.values import Principal

if TYPE_CHECKING:
    from cannery.project.model import Project
    from cannery.project.wishes import Wishes


class Workspace(Stage):
    """The project that the working folder is in."""

    def __init__(
        self,
        identity: str | None = None,
        note: Callable[[str], None] = lambda _: None,
        environment: str = LOCAL,
    ) -> None:
        super().__init__(find_root(), note)
        self.network_dir = state_dir(self.root) / "network"
        self.environment = environment
        self._identity = identity
        self._is_compared = False

    @cached_property
    def identity(self) -> Identity:
        return Identity.load(self._identity)

    @property
    def deployer(self) -> Principal:
        return self.identity.principal

    @cached_property
    def site(self) -> Site:
        return find_site(self.root, self.environment)

    @cached_property
    def project(self) -> "Project":
        from cannery.project.manifest import load_project

        return load_project(None, self.environment)

    @cached_property
    def wishes(self) -> "Wishes":
        from cannery.project.manifest import load_wishes

        return load_wishes(self.root)

    @cached_property
    def net(self) -> Connection:
        """The first use starts the local network, if it is not running."""
        site, identity, folder = self.site, self.identity, self.network_dir
        if site.url:
            return Connection(site.url, identity, site.root_key)
        if not (running := control.find(folder)):
            running = control.start(folder, self.wishes.port_for(folder), self.wishes.plan())
            self.note(f"Started the local network at {running.url}. `cannery stop` stops it.")
            self.review()
        net = Connection(running.url, identity, None, folder)
        if net._first_status.get("is_paused"):
            self.note("The network is paused, so updates wait. `cannery clock resume` ends that.")
        return net

    def require_local(self, action: str) -> None:
        if self.site.is_connected:
            raise UsageError(
                f"{action} is for the local network, and {self.environment} is on {self.site.url}."
            )

    def review(self) -> None:
        """Tells what a network that has just started found wrong, and how it is not as asked."""
        for notice in control.notices(self.network_dir):
            self.note(notice)
        self.compare(control.status(self.network_dir))

    def compare(self, status: dict[str, Any]) -> None:
        """Tells, once, if the network was made otherwise than the project's files now ask."""
        if status["subnets"] and not self._is_compared:
            self._is_compared = True
            for difference in self.wishes.needs_reset(status):
                self.note(difference)

    def differences(self) -> list[str]:
        if self.site.is_connected:
            return []
        _ = self.net
        self.compare(status := control.status(self.network_dir))
        difference = self.wishes.needs_restart(status)
        return (
            [f"{difference} After `cannery stop` it starts as cannery.toml says."]
            if difference
            else []
        )

    @cached_property
    def ids(self) -> Ids:
        if self.site.is_connected:
            return ConnectedIds(self.root, self.environment)
        return Ids(self.root, self.net._root_subnet, self.environment)

    def remembered(self) -> dict[str, Record]:
        """What can be said without the network. `ids` may find that it is another network's."""
        if self.site.is_connected:
            return self.ids.read()
        records = Ids(self.root, None, self.environment).read()
        return records if control.exists(self.network_dir) else {}

    def remembered_ids(self) -> dict[str, Principal]:
        return {name: it.id for name, it in self.remembered().items()}

    def resolve(self, canister: str) -> Principal:
        """The id for a name or an id. The network is not started for a name that it cannot have."""
        if canister in self.remembered() and (record := self.ids.read().get(canister)):
            return record.id
        with suppress(UsageError):
            return Principal(canister)

        if canister in self.project.remote:
            return self.project.remote[canister]
        declared = self.project.canisters
        if canister in declared or canister in self.project.left_out:
            self.project.canister(canister)
            command = f"cannery deploy {canister}{self.site.flag}"
            raise UsageError(f"{canister} is not deployed. Run `{command}`.")
        advice = suggest(canister, {*declared, *self.remembered()})
        raise UsageError(f"{canister!r} is neither a canister's name nor an id. {advice}")

    def awaited_by(self, canister: Principal) -> list[Principal]:
        subnets = self.net._describe_subnets() if self.net._facts else []
        callees = (it for subnet in subnets for it in subnet["stopping"].get(str(canister), ()))
        return list(map(Principal, callees))

    def artifact(self, name: str) -> Path:
        return artifact(self.root, self.environment, name)

    def deployed_interface(self, name: str, running: bytes | None = None) -> Interface | None:
        """The built module's, if that is the module that was deployed or that the canister runs."""
        from hashlib import sha256

        if name == "aaaaa-aa":
            return candid.management()
        record = self.remembered().get(name)
        if not record or not self.artifact(name).is_file():
            return None
        expected = running.hex() if running else record.module
        module = self.artifact(name).read_bytes()
        if sha256(module).hexdigest() != expected:
            return None
        embedded = candid.from_metadata(_native.read_metadata(module).get, with_init=False)
        beside = self.artifact(name).with_suffix(".did")
        return embedded or (candid.load(beside) if beside.is_file() else None)
