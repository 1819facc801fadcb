"""A project's local network and the canisters on it. `cannery call` imports this."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cannery.errors import UsageError, suggest
from cannery.identity import Identity
from cannery.network.remote import Connection
from cannery.project.ids import Ids, Record
from cannery.project.root import find_root, state_dir
from cannery_emulator import control
from cannery_emulator.values import Principal

if TYPE_CHECKING:
    from cannery.project.wishes import Wishes


class Workspace:
    """The project that the working folder is in. `note` is told what the user should know."""

    def __init__(
        self, identity: str | None = None, note: Callable[[str], None] = lambda _: None
    ) -> None:
        self.root = find_root()
        self.network_dir = state_dir(self.root) / "network"
        self.note = note
        self._identity = identity
        self._is_compared = False

    @cached_property
    def identity(self) -> Identity:
        return Identity.load(self._identity)

    @cached_property
    def wishes(self) -> "Wishes":
        from cannery.project.manifest import load_wishes

        return load_wishes(self.root)

    @cached_property
    def net(self) -> Connection:
        """The first use starts the network, if it is not running."""
        identity, folder = self.identity, self.network_dir
        if not (running := control.find(folder)):
            running = control.start(folder, control.last_port(folder), self.wishes.plan())
            self.note(f"Started the local network at {running.url}. `cannery stop` stops it.")
            self.review()
        return Connection(running.url, identity, None, folder)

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

    @cached_property
    def ids(self) -> Ids:
        return Ids(self.root, self.net.root_subnet)

    def remembered(self) -> dict[str, Record]:
        """What can be said without the network. `ids` may find that it is another network's."""
        records = Ids(self.root, None).read()
        return records if control.exists(self.network_dir) else {}

    def resolve(self, canister: str) -> Principal:
        """The id for a name or an id. The network is not started for a name that it cannot have."""
        if canister in self.remembered() and (record := self.ids.read().get(canister)):
            return record.id
        with suppress(UsageError):
            return Principal(canister)

        from cannery.project.manifest import load_project

        declared = load_project(self.root).canisters
        if canister in declared:
            raise UsageError(f"{canister} is not deployed. Run `cannery deploy {canister}`.")
        advice = suggest(canister, {*declared, *self.remembered()})
        raise UsageError(f"{canister!r} is neither a canister's name nor an id. {advice}")

    def label(self, canister: Principal) -> str:
        """A canister as a message gives it."""
        name = self.ids.name_of(canister)
        return f"{name} ({canister})" if name else str(canister)

    def artifact(self, name: str) -> Path:
        return state_dir(self.root) / "artifacts" / f"{name}.wasm"
