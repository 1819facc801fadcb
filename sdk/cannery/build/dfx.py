"""Builds a canister of `dfx.json`, with the variables that `dfx` gives a build."""

import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from cannery.build.downloads import download
from cannery.build.finish import Section, finish
from cannery.build.motoko import Actor, compile_motoko
from cannery.build.rust import cargo_build
from cannery.build.script import run_commands
from cannery.build.wasm import is_module
from cannery.candid import INIT_SECTION, SERVICE_SECTION, standalone
from cannery.errors import BuildError
from cannery.files import read_bytes, read_text, write_atomically
from cannery.project.dfx import provisional_id
from cannery.project.model import Canister, Project
from cannery_emulator import _native
from cannery_emulator.values import Principal

# `dfx` looks for the same two lines, so either tool replaces the other's block.
_BEGIN, _END = "# DFX CANISTER ENVIRONMENT VARIABLES", "# END DFX CANISTER ENVIRONMENT VARIABLES"
_REQUIRED = {"rust": ("package", "candid"), "motoko": ("main",), "custom": ("wasm", "candid")}
_WAYS_ROUND = {
    "assets": "Name the other canisters, and deploy this one with `dfx`",
    "pull": "Make it a custom canister, with the `wasm` and `candid` that `dfx deps pull` fetches",
}

_log = logging.getLogger(__name__)


def expected_ids(project: Project) -> dict[str, Principal]:
    """Where the local network will create each canister. Elsewhere these only fill the place."""
    chosen = {name: it.id for name, it in project.placements.items() if it.id}
    ids = {name: provisional_id(project.site.environment, name) for name in project.canisters}
    return {**ids, **chosen, **project.remote}


def check_type(canister: Canister) -> None:
    if not canister.dfx:
        return
    if (kind := canister.dfx.fields.type) not in _REQUIRED:
        as_custom = "Make it a custom canister, with `build`, `wasm` and `candid`"
        raise canister.place.at("type").error(
            f"Cannery cannot build canisters of the type {kind!r}, only rust, motoko and custom. "
            f"{_WAYS_ROUND.get(kind, as_custom)}."
        )
    for key in _REQUIRED[kind]:
        if getattr(canister.dfx.fields, key) is None:
            raise canister.place.absent(key).error(f"A {kind} canister needs this field.")


def build_dfx(project: Project, canister: Canister, ids: Mapping[str, Principal]) -> bytes:
    """Leaves its Candid beside where its module goes, for the canisters that need it."""
    assert canister.dfx
    fields, root = canister.dfx.fields, project.root
    _keep_remote_candid(project, canister)
    if file := canister.dfx.file.output_env_file:
        _write_env_file(file, _shared_variables(project, ids))
    variables = dfx_variables(project, canister, ids)
    match fields.type:
        case "rust":
            candid = _candid(root, str(fields.candid))
            module = cargo_build(
                root, str(fields.package), candid=candid, crate=fields.crate, variables=variables
            )
        case "motoko":
            assert fields.main
            defaults = canister.dfx.file.defaults.build
            arguments = (fields.args or defaults.args).split()
            actors = _actors(project, canister, ids)
            module = compile_motoko(root, fields.main, arguments, defaults.packtool, actors)
            candid = _native.read_metadata(module).get(SERVICE_SECTION, b"").decode()
        case _:
            run_dfx_commands(fields.build, root, variables)
            wasm = str(fields.wasm)
            module = download(wasm) if _is_url(wasm) else read_bytes(root / wasm)
            if not is_module(module):
                raise BuildError(f"{wasm} is not a Wasm module, plain or gzipped.")
            candid = _candid(root, str(fields.candid))
    if fields.optimize is not None:
        _log.warning("%s is built without `optimize`, as Cannery has no wasm-opt.", canister.name)
    shrink = fields.type != "custom" if fields.shrink is None else fields.shrink
    metadata = list(_metadata(project, canister, candid))
    module = finish(module, metadata, shrink=shrink, compress=fields.gzip)
    write_atomically(project.interface_file(canister.name), candid.encode())
    return module


def dfx_variables(
    project: Project, canister: Canister, ids: Mapping[str, Principal]
) -> dict[str, str]:
    variables = _shared_variables(project, ids)
    for name in canister.needs:
        variables[f"CANISTER_CANDID_PATH_{_spelt(name)}"] = str(project.interface_file(name))
    variables["CANISTER_CANDID_PATH"] = str(project.interface_file(canister.name))
    return variables | {"CANISTER_ID": str(ids[canister.name])}


def run_dfx_commands(commands: list[str], root: Path, variables: Mapping[str, str]) -> None:
    """A command that begins with the name of a file in the project runs that file."""
    is_script = (re.match(r"[\w.-]+(?= |$)", it) for it in commands)
    lines = [
        f"./{line}" if first and (root / first[0]).is_file() else line
        for line, first in zip(commands, is_script, strict=True)
    ]
    run_commands(lines, root, variables)


def _shared_variables(project: Project, ids: Mapping[str, Principal]) -> dict[str, str]:
    named = {f"CANISTER_ID_{_spelt(name)}": str(it) for name, it in sorted(ids.items())}
    return {"DFX_NETWORK": project.site.network, **named}


def _spelt(name: str) -> str:
    return re.sub(r"\W", "_", name).upper()


def _write_env_file(file: Path, variables: Mapping[str, str]) -> None:
    block = "\n".join([_BEGIN, *(f"{name}='{it}'" for name, it in variables.items()), _END])
    old = read_text(file) if file.exists() else ""
    before, began, rest = old.rpartition(_BEGIN)
    _, ended, after = rest.partition(_END)
    new = f"{before}{block}{after}" if began and ended else f"{old}\n{block}\n"
    if new != old:
        # In place, as it may hold secrets under its own mode.
        file.write_text(new, encoding="utf-8")


def _is_url(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def _candid(root: Path, source: str) -> str:
    return (
        download(source).decode(errors="replace") if _is_url(source) else standalone(root / source)
    )


def _keep_remote_candid(project: Project, canister: Canister) -> None:
    assert canister.dfx
    for name in canister.needs:
        if source := canister.dfx.remote_candid.get(name):
            write_atomically(project.interface_file(name), _candid(project.root, source).encode())


def _actors(project: Project, canister: Canister, ids: Mapping[str, Principal]) -> Iterator[Actor]:
    for name in canister.needs:
        if (file := project.interface_file(name)).is_file():
            yield Actor(name, ids[name], read_text(file))


def _metadata(project: Project, canister: Canister, candid: str) -> Iterator[Section]:
    """The first entry of each name that is meant for this network."""
    assert canister.dfx
    seen = set()
    for index, it in enumerate(canister.dfx.fields.metadata):
        if it.name in seen or (it.networks is not None and project.site.network not in it.networks):
            continue
        seen.add(it.name)
        if (it.path is None) != (it.content is None):
            yield Section(
                it.name, read_bytes(it.path) if it.path else str(it.content), it.visibility
            )
        elif it.name == SERVICE_SECTION and it.path is None:
            yield Section(it.name, candid, it.visibility)
        elif it.name != INIT_SECTION or it.path:  # the init types are in the service's text
            raise canister.place.at("metadata", index).error(
                "Give exactly one of 'path' and 'content'."
            )
