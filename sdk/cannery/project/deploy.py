"""Brings the local network's canisters in line with the project."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from filelock import FileLock, Timeout

from cannery.errors import CanneryError, UsageError
from cannery.network import install
from cannery.network.reject import Reject
from cannery.project import configure, lifecycle, placement
from cannery.project.ids import Record
from cannery.project.manifest import Project
from cannery.project.release import Release
from cannery.project.root import state_dir
from cannery.project.workspace import Workspace
from cannery_emulator import control
from cannery_emulator.values import Principal

Mode = Literal["auto", "install", "upgrade", "reinstall"]
Action = Literal["installed", "upgraded", "reinstalled", "unchanged"]

# As under `icp`, a canister finds the project's others in its environment variables.
_BINDING = "PUBLIC_CANISTER_ID:"
_MAX_VARIABLES = 32


class Outcome(NamedTuple):
    name: str
    id: Principal
    action: Action
    settings: list[str]
    """The names of those that were changed."""


def deploy(
    workspace: Workspace, project: Project, releases: list[Release], mode: Mode
) -> Iterator[Outcome]:
    """Decides about every canister before it touches one. The first failure ends it."""
    remembered = workspace.remembered()
    for release in releases:  # spares starting a network for a deploy that cannot succeed
        if release.name not in remembered:
            _decide(release, None, None, mode)

    with _one_at_a_time(workspace):
        named = (
            it for each in releases for it in configure.named_principals(each.canister.settings)
        )
        needed = [it.name for it in releases] + [it for it in named if it in project.canisters]
        records = workspace.ids.read()
        _compare_network(workspace)
        statuses = {name: _status(workspace, name, records.get(name)) for name in needed}
        actions = [
            _decide(it, records.get(it.name), (statuses[it.name] or {}).get("module_hash"), mode)
            for it in releases
        ]
        for name, status in statuses.items():
            if (wanted := project.placements.get(name)) and status:
                placement.note_stray(workspace, name, records[name].id, wanted)
            elif wanted:
                placement.check_free(workspace, wanted)
        for name in (name for name, status in statuses.items() if status is None):
            with _deploying(name):
                created = placement.create(workspace, project.placements.get(name))
            workspace.ids.write(name, Record(created))
        for release, action in zip(releases, actions, strict=True):
            with _deploying(release.name):
                outcome = _apply(workspace, project, release, action)
            yield outcome


def _compare_network(workspace: Workspace) -> None:
    workspace.compare(status := control.status(workspace.network_dir))
    if difference := workspace.wishes.needs_restart(status):
        workspace.note(f"{difference} After `cannery stop` it starts as cannery.toml says.")


@contextmanager
def _one_at_a_time(workspace: Workspace) -> Iterator[None]:
    lock = FileLock(state_dir(workspace.root) / "deploy.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        workspace.note("Waiting for another deploy of this project to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _deploying(name: str) -> Iterator[None]:
    try:
        yield
    except Reject as reject:
        raise CanneryError(f"Cannot deploy {name}. {reject}") from None


def _status(workspace: Workspace, name: str, record: Record | None) -> dict[str, Any] | None:
    with _deploying(name):
        return lifecycle.status_of(workspace, record.id) if record else None


def _decide(release: Release, record: Record | None, installed: bytes | None, mode: Mode) -> Action:
    action: Action
    if installed is None:
        if mode == "upgrade":
            raise UsageError(f"{release.name} has no module to upgrade. Leave out --mode.")
        action = "installed"
    elif mode == "install":
        raise UsageError(f"{release.name} has a module already. Leave out --mode to upgrade it.")
    elif mode == "reinstall":
        action = "reinstalled"
    else:
        given = release.given_argument
        same_argument = given is None or (record and record.argument == sha256(given).hexdigest())
        if mode == "auto" and installed == release.module_hash and same_argument:
            return "unchanged"
        action = "upgraded"
    release.argument()
    return action


def _apply(workspace: Workspace, project: Project, release: Release, action: Action) -> Outcome:
    net, name = workspace.net, release.name
    record = workspace.ids.read()[name]
    canister = record.id

    # Settings go first, because init and upgrade hooks run under them.
    current = net.management.canister_status({"canister_id": canister})["settings"]
    ids = {name: it.id for name, it in workspace.ids.read().items()}
    changes = configure.changes(wanted_settings(workspace, project, release, current, ids), current)
    if changes:
        net.management.update_settings({"canister_id": canister, "settings": changes})

    if action == "unchanged":
        if record.paused:
            workspace.note(f"Starting {name}, which an interrupted command left stopped.")
            lifecycle.start(workspace, canister)
        return Outcome(name, canister, action, sorted(changes))

    module, argument = release.module, release.argument()
    if action == "installed":
        install.install(net, canister, module, argument, "install")
    else:
        mode = install.upgrade_mode(module) if action == "upgraded" else "reinstall"
        with lifecycle.paused(workspace, canister):
            install.install(net, canister, module, argument, mode)
    workspace.ids.write(
        name, Record(canister, release.module_hash.hex(), sha256(argument).hexdigest())
    )
    return Outcome(name, canister, action, sorted(changes))


def wanted_settings(
    workspace: Workspace,
    project: Project,
    release: Release,
    current: dict[str, Any],
    known: dict[str, Principal],
) -> dict[str, Any]:
    ids = {name: it for name, it in known.items() if name in project.canisters}

    def resolve(name: str) -> Principal:
        # Only in a rehearsal can a canister that the settings name be missing.
        stand_in = Principal.named(name) if name in project.canisters else None
        return ids.get(name) or stand_in or Principal(name)

    wanted = configure.to_candid(release.canister.settings, resolve)
    if "controllers" in wanted:  # or this would be the last deploy
        wanted["controllers"] = sorted({*wanted["controllers"], workspace.identity.principal})

    kept = [it for it in current["environment_variables"] if not it["name"].startswith(_BINDING)]
    own = {it["name"]: it["value"] for it in wanted.get("environment_variables", kept)}
    variables = {f"{_BINDING}{name}": str(canister) for name, canister in ids.items()} | own
    if len(variables) > _MAX_VARIABLES:
        workspace.note(f"{release.name} has no room for the {_BINDING}* variables, and gets none.")
        variables = own
    return wanted | {"environment_variables": configure.variable_list(variables)}
