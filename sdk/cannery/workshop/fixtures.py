"""What a lesson's checks can ask for."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from cannery import Canister, CanneryError, Network, Principal
from cannery.workshop.layout import introducing


class Fixtures:
    """Modules are deployed from files, whose names then stand for them in traces and bills."""

    def __init__(self, folder: Path, canister: str) -> None:
        self._name = canister
        self._module = folder / f"{canister}.wasm"
        self._given = sorted((folder / "given").iterdir())

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "cannery(**options): `Network` options for `net`.")

    @pytest.fixture
    def net(self, request: pytest.FixtureRequest) -> Iterator[Network]:
        """A new one for each check."""
        marker = request.node.get_closest_marker("cannery")
        with Network(**(marker.kwargs if marker else {})) as net:
            yield net

    @pytest.fixture
    def module(self) -> Path:
        """The student's."""
        return self._module

    @pytest.fixture
    def given(self, net: Network) -> dict[str, Canister]:
        """The lesson's other canisters by name, deployed."""
        return {file.stem: net.deploy(file) for file in self._given}

    @pytest.fixture
    def canister(self, net: Network, given: dict[str, Canister]) -> Canister:
        """The student's, deployed. All then know each other's ids, as after `cannery deploy`."""
        try:
            own = net.deploy(
                self._module, settings=introducing({name: it.id for name, it in given.items()})
            )
        except CanneryError as error:
            reason = str(error).replace(str(self._module), self._module.name)
            pytest.fail(f"Your canister could not be installed. {reason}")
        everyone = {name: it.id for name, it in {**given, self._name: own}.items()}
        for it in everyone.values():
            net.management.update_settings({"canister_id": it, "settings": introducing(everyone)})
        return own

    @pytest.fixture
    def alice(self) -> Principal:
        return Principal.named("alice")

    @pytest.fixture
    def bob(self) -> Principal:
        return Principal.named("bob")
