"""What a deploy needs of the place that it deploys to."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from cannery.network.client import Client
from cannery.project.ids import Ids, Record
from cannery.project.site import Site
from cannery_emulator.values import Principal


class Stage(ABC):
    """Its ids and its lock are kept under `root`. `note` is told what the user should know."""

    def __init__(self, root: Path, note: Callable[[str], None]) -> None:
        self.root = root
        self.note = note

    @property
    @abstractmethod
    def net(self) -> Client: ...

    @property
    @abstractmethod
    def ids(self) -> Ids: ...

    @property
    @abstractmethod
    def deployer(self) -> Principal:
        """Whom `net`'s calls come from."""

    @property
    def site(self) -> Site:
        return Site()

    def remembered(self) -> dict[str, Record]:
        """What can be said without the network."""
        return self.ids.read()

    def differences(self) -> list[str]:
        """Where the network is not as the project's files ask, if that has not been told yet."""
        return []

    def progress(self, text: str) -> None:
        """Tells how far a slow step has come."""
        self.note(text)

    def awaited_by(self, canister: Principal) -> list[Principal]:
        """The callees that keep a stopping canister from stopping, if the network tells."""
        return []

    def label(self, canister: Principal) -> str:
        """A canister as a message gives it."""
        name = self.ids.name_of(canister)
        return f"{name} ({canister})" if name else str(canister)


class InProcess(Stage):
    """A network in this process. `root` is a scratch folder, to leave the project's ids alone."""

    def __init__(
        self, net: Client, deployer: Principal, root: Path, note: Callable[[str], None]
    ) -> None:
        super().__init__(root, note)
        self._net, self._deployer = net, deployer

    @property
    def net(self) -> Client:
        return self._net

    @property
    def ids(self) -> Ids:
        return Ids(self.root, "in process")

    @property
    def deployer(self) -> Principal:
        return self._deployer

    def progress(self, text: str) -> None:
        """Nothing is slow here."""
