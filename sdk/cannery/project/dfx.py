"""Reads `dfx.json`. Each of its networks is an environment."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

from cannery.errors import ProjectError, UsageError, suggest
from cannery.files import read_text
from cannery.project.config import Placement
from cannery.project.dfx_fields import CanisterFields, DfxBuild, Fields, File, NetworkFields
from cannery.project.document import Place, read_json
from cannery.project.model import Canister, Project
from cannery.project.networks import Managed
from cannery.project.root import DFX, ENVIRONMENT_NAME, LOCAL
from cannery.project.settings import InitArgs, Settings
from cannery.project.site import MAINNET, Site, connected, mainnet
from cannery_emulator.values import Principal

_IMPORT = re.compile(r'^\s*import\b[^";]*(?:\{[^"}]*\}[^";]*)?"([^"]+)"', re.MULTILINE)

Model = TypeVar("Model", bound=Fields)


class DfxFile:
    def __init__(self, root: Path) -> None:
        self._root = root
        value, self._top = read_json(root / DFX)
        self._file = _check(self._top, value, File)

    @property
    def environments(self) -> list[str]:
        named = (it for it in self._file.networks if re.fullmatch(ENVIRONMENT_NAME, it))
        return list(dict.fromkeys([LOCAL, MAINNET, *named]))

    def site(self, environment: str) -> Site:
        if environment == MAINNET:  # `dfx` does not let it be redefined either
            return mainnet(environment)
        network, place = self._network(environment)
        if network.playground is not None:
            raise place.at("playground").refusal("playgrounds", "deploy there with `dfx`")
        if network.providers:
            return connected(environment, environment, network.providers[0], "fetch")
        return Site(environment, environment)

    def managed(self) -> Managed:
        network, place = self._network(LOCAL)
        if network.bind is None:
            return Managed()
        port = network.bind.rpartition(":")[2]
        if not re.fullmatch("[0-9]{1,5}", port) or int(port) >= 2**16:
            raise place.at("bind").error("Expected an address such as 127.0.0.1:4943.")
        return Managed(port=int(port))

    def project(self, environment: str) -> Project:
        listed = {name: self._fields(name) for name in self._file.canisters}
        site = self.site(environment)
        remote = dict(self._remote(listed, site))
        candid = {
            name: str((it.remote and it.remote.candid) or it.candid or "")
            for name, it in listed.items()
            if name in remote
        }
        canisters = {
            name: self._canister(name, DfxBuild(it, self._file, candid))
            for name, it in listed.items()
            if name not in remote
        }
        placements = {name: self._placement(name, listed[name], environment) for name in canisters}
        return Project(self._root, site, canisters, remote=remote, placements=placements)

    def _network(self, name: str) -> tuple[NetworkFields, Place]:
        place = self._top.at("networks", name)
        return _check(place, self._file.networks.get(name, {}), NetworkFields), place

    def _place(self, name: str) -> Place:
        return self._top.at("canisters", name)

    def _fields(self, name: str) -> CanisterFields:
        place = self._place(name)
        if not re.fullmatch(r"[\w-][\w.-]*", name):
            raise place.error("A canister's name has letters, digits, '-', '_' and '.'.")
        return _check(place, self._file.canisters[name], CanisterFields)

    def _remote(
        self, listed: Mapping[str, CanisterFields], site: Site
    ) -> Iterator[tuple[str, Principal]]:
        for name, fields in listed.items():
            ids = fields.remote.id if fields.remote else {}
            if text := ids.get(site.network) or ids.get("__default"):
                yield name, _principal(text, self._place(name).at("remote", "id"))
            elif fields.type == "pull" and site.is_mainnet:
                yield name, _principal(fields.id or "", self._place(name).at("id"))

    def _canister(self, name: str, build: DfxBuild) -> Canister:
        fields, place, known = build.fields, self._place(name), self._file.canisters
        for index, other in enumerate(fields.dependencies):
            if other not in known:
                advice = suggest(other, known)
                raise place.at("dependencies", index).error(
                    f"There is no canister named {other!r}. {advice}"
                )
        imported = _imported_canisters(fields.main, set()) if fields.main else ()
        needs = [*fields.dependencies, *(it for it in imported if it in known)]

        arguments = None
        if fields.init_arg is not None and fields.init_arg_file is not None:
            raise place.error("Give only one of 'init_arg' and 'init_arg_file'.")
        if fields.init_arg is not None:
            arguments = place.at("init_arg").check(fields.init_arg, InitArgs)
        elif fields.init_arg_file is not None:
            arguments = place.at("init_arg_file").check({"path": fields.init_arg_file}, InitArgs)
        values = fields.initialization_values
        initial = values.model_dump(exclude=set(values.model_extra or ()))
        return Canister(
            name,
            place,
            dfx=build,
            settings=place.at("initialization_values").check(initial, Settings),
            init_args=arguments,
            bindings={it: it for it in known},
            needs=tuple(dict.fromkeys(needs)),
        )

    def _placement(self, name: str, fields: CanisterFields, environment: str) -> Placement:
        place = self._place(name).at("specified_id")
        if fields.specified_id is not None and environment == LOCAL:
            return Placement(None, _principal(fields.specified_id, place), place)
        return Placement(None, None, place, fallback=provisional_id(environment, name))


def provisional_id(environment: str, name: str) -> Principal:
    """An id that is known before its canister is, from a range that mainnet has not given out.

    Under `dfx`, ids are compiled into modules. The local network creates the canister at this one.
    """
    digest = sha256(f"{environment} {name}".encode()).digest()
    return Principal.from_bytes(bytes(4) + b"\xfe" + digest[:3] + b"\x01\x01")


def _check(place: Place, value: object, model: type[Model]) -> Model:
    fields = place.check(value, model)
    for slip in fields.slips(place):
        _warn_once(slip)
    return fields


@cache  # one command reads the file several times
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning("Warning: %s", message)


def _principal(text: str, place: Place) -> Principal:
    try:
        return Principal(text)
    except UsageError as error:
        raise place.error(str(error)) from None


def _imported_canisters(source: Path, seen: set[Path]) -> Iterator[str]:
    """`dfx` finds these too. What cannot be read is for the compiler to report."""
    with suppress(ProjectError):
        for target in _IMPORT.findall(read_text(source)):
            if target.startswith("canister:"):
                yield target.removeprefix("canister:")
            elif ":" not in target:
                path = (source.parent / target).resolve()
                file = path / "lib.mo" if path.is_dir() else Path(f"{path}.mo")
                if file not in seen:
                    seen.add(file)
                    yield from _imported_canisters(file, seen)
