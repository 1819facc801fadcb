"""Reads `icp.yaml`, with the files and the other projects that it points to."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from cannery.errors import ProjectError, suggest
from cannery.project.config import CONFIG
from cannery.project.document import Place, read_yaml
from cannery.project.icp_fields import CanisterFields, Entry, EnvironmentFields, Manifest, entries
from cannery.project.model import Canister, Project
from cannery.project.networks import Managed, read_managed, read_site
from cannery.project.root import LOCAL, MANIFEST
from cannery.project.settings import InitArgs, Settings
from cannery.project.site import MAINNET, Site, mainnet

_OVERRIDES: dict[str, Any] = {"settings": Settings, "init_args": InitArgs, "upgrade_args": InitArgs}


class IcpFile:
    """The canisters of a dependency go by its `prefix`, a path from the root and a colon."""

    def __init__(self, folder: Path, prefix: str = "") -> None:
        self._folder, self._prefix = folder, prefix
        value, self._top = read_yaml(folder / MANIFEST)
        self._fields = self._top.check(value, Manifest)

    @property
    def environments(self) -> list[str]:
        return list(dict.fromkeys([LOCAL, MAINNET, *self._environments]))

    def site(self, environment: str) -> Site:
        fields, place = self._environment(environment)
        if entry := self._networks.get(fields.network):
            if fields.network == MAINNET:
                raise entry.place.at("name").error(
                    "The network 'ic' is mainnet, and cannot be redefined."
                )
            return read_site(environment, fields.network, *entry)
        _check_known(
            fields.network, [LOCAL, MAINNET, *self._networks], "network", place.at("network")
        )
        return mainnet(environment) if fields.network == MAINNET else Site(environment)

    def managed(self, environment: str = LOCAL) -> Managed:
        entry = self._networks.get(self._environment(environment)[0].network)
        return read_managed(*entry) if entry else Managed()

    def project(self, environment: str) -> Project:
        members: dict[Path, IcpFile] = {}
        canisters = dict(self._gather(self._folder, members, ()))
        for member in (*members.values(), self):  # so that the root has the last word
            if environment not in member.environments:
                raise member._top.at("environments").error(
                    f"A dependency must have every environment that it is deployed to. Add "
                    f"`name: {environment}` to its environments."
                )
            member._override(environment, canisters)
        fields, place = self._environment(environment)
        for index, name in enumerate(fields.canisters or ()):
            _check_known(name, canisters, "canister", place.at("canisters", index))
        listed = canisters if fields.canisters is None else fields.canisters
        return Project(
            self._folder,
            self.site(environment),
            {name: canisters[name] for name in listed},
            left_out=frozenset(canisters).difference(listed),
            unsupported=tuple(self._unsupported(environment)),
        )

    def _unsupported(self, environment: str) -> Iterator[ProjectError]:
        managed = self.managed(environment)
        yield from managed.unsupported
        if managed.subnets not in (None, self.managed().subnets):
            place = self._networks[self.site(environment).network].place.at("subnets")
            feature = "a second local network with subnets of its own"
            yield place.refusal(feature, f"list the subnets in {CONFIG}")

    @cached_property
    def _networks(self) -> dict[str, Entry]:
        return entries(self._fields.networks, self._top.at("networks"), "network.yaml")

    @cached_property
    def _environments(self) -> dict[str, Entry]:
        return entries(self._fields.environments, self._top.at("environments"), "environment.yaml")

    @cached_property
    def _canisters(self) -> dict[str, Entry]:
        return entries(self._fields.canisters, self._top.at("canisters"), "canister.yaml")

    def _environment(self, name: str) -> tuple[EnvironmentFields, Place]:
        value, place = self._environments.get(name) or ({"name": name, "network": name}, self._top)
        return place.check(value, EnvironmentFields), place

    def _gather(
        self, root: Path, members: "dict[Path, IcpFile]", above: tuple[Path, ...]
    ) -> Iterator[tuple[str, Canister]]:
        """Its canisters, and then those of each dependency that is not among `members` yet."""
        bindings = {name: self._prefix + name for name in self._canisters}
        imported: list[tuple[str, Canister]] = []
        taken = set(self._canisters)
        for index, dependency in enumerate(self._fields.dependencies):
            place = self._top.at("dependencies", index)
            folder = (self._folder / dependency.path).resolve()
            if dependency.name in taken:
                raise place.at("name").error(f"The name {dependency.name!r} is used twice.")
            taken.add(dependency.name)
            if not (folder / MANIFEST).is_file():
                raise place.at("path").error(f"There is no {MANIFEST} at {dependency.path!r}.")
            if folder in (*above, self._folder):
                raise place.at("path").error("These projects depend on each other in a circle.")
            if folder not in members:
                members[folder] = IcpFile(folder, f"{os.path.relpath(folder, root)}:")
                imported += members[folder]._gather(root, members, (*above, self._folder))
            member = members[folder]
            for name in member._canisters if dependency.canisters is None else dependency.canisters:
                _check_known(name, member._canisters, "canister", place.at("canisters"))
                bindings[f"{dependency.name}:{name}"] = member._prefix + name

        for name, (value, place) in self._canisters.items():
            fields = dict(place.check(value, CanisterFields))
            fields |= {"name": bindings[name], "settings": self._qualified(fields["settings"])}
            for key in ("init_args", "upgrade_args"):
                if fields[key] is not None:
                    fields[key] = place.at(key).check(fields[key], InitArgs)
            yield bindings[name], Canister(place=place, bindings=bindings, **fields)
        yield from imported

    def _override(self, environment: str, canisters: dict[str, Canister]) -> None:
        """As under `icp`, an environment's settings replace the whole of a canister's."""
        fields, top = self._environment(environment)
        for key, model in _OVERRIDES.items():
            for name, value in getattr(fields, key).items():
                if self._prefix and name not in self._canisters:
                    continue  # a dependency speaks only for its own
                place, name_in_full = top.at(key, name), self._prefix + name
                _check_known(name_in_full, canisters, "canister", place)
                canister = canisters[name_in_full]
                checked = replace(place, base=canister.folder).check(
                    {} if value is None else value, model
                )
                change: dict[str, Any] = {
                    key: self._qualified(checked) if model is Settings else checked
                }
                canisters[name_in_full] = replace(canister, **change)

    def _qualified(self, settings: Settings) -> Settings:
        return settings.renamed({name: self._prefix + name for name in self._canisters})


def _check_known(name: str, known: Collection[str], kind: str, place: Place) -> None:
    if name not in known:
        raise place.error(f"There is no {kind} named {name!r}. {suggest(name, known)}")
