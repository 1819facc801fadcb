"""Brings an environment's canisters in line with the project."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from cannery.errors import CanneryError
from cannery.network import install
from cannery.network.reject import Reject
from cannery.project import hooks, lifecycle, placement
from cannery.project.configure import Configurer
from cannery.project.ids import ConnectedIds, Record
from cannery.project.ledger import Ledger
from cannery.project.model import Project
from cannery.project.plan import Action, Mode, Plan, Step, decide, deploying, make_plan
from cannery.project.release import Release, with_final_ids
from cannery.project.root import state_dir
from cannery.project.stage import Stage
from cannery_emulator.values import Principal


class Options(NamedTuple):
    cycles: int | None = None
    """What each new canister is created with."""
    subnet: Principal | None = None
    """Where they are created, on a connected network."""
    sync: bool = True
    """Whether to run sync steps and install hooks."""
    approve: Callable[[Plan], bool] = lambda plan: plan.bill is None
    """Whether to go ahead. Nothing has changed when it is asked."""


class Outcome(NamedTuple):
    name: str
    id: Principal
    action: Action
    settings: list[str]
    """The names of those that were changed."""


def deploy(
    stage: Stage,
    project: Project,
    releases: list[Release],
    mode: Mode,
    options: Options | None = None,
) -> Iterator[Outcome]:
    """Decides about every canister before it touches one. The first failure ends it."""
    options, remembered = options or Options(), stage.remembered()
    for release in releases:  # spares starting a network for a deploy that cannot succeed
        if release.name not in remembered:
            decide(release, None, None, mode)

    cycles = placement.default_cycles(stage.site) if options.cycles is None else options.cycles
    with _one_at_a_time(stage):
        for difference in stage.differences():
            stage.note(difference)
        plan = make_plan(stage, project, releases, mode, cycles)
        placement.check(
            stage, project, plan.create, {it.release.name: it.id for it in plan.steps if it.id}
        )
        if not options.approve(plan):
            return
        _restart(stage, plan)
        for name in plan.create:
            with deploying(name):
                _create(stage, project, name, cycles, options.subnet)
        ids = {name: it.id for name, it in stage.ids.read().items()}
        final = with_final_ids(project, releases, ids, stage.note)
        for step, release in zip(plan.steps, final, strict=True):
            with deploying(release.name):
                outcome = _apply(stage, project, step._replace(release=release), ids, options)
            yield outcome
            if options.sync and outcome.action != "unchanged":
                hooks.after_install(project, release.canister, ids)
    for release in releases if options.sync else ():
        hooks.sync(project, release.canister, ids)


@contextmanager
def _one_at_a_time(stage: Stage) -> Iterator[None]:
    lock = FileLock(state_dir(stage.root) / "deploy.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        stage.note("Waiting for another deploy of this project to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _restart(stage: Stage, plan: Plan) -> None:
    """First of all, so that no later failure keeps them stopped."""
    for name, canister in plan.restart.items():
        with deploying(name):
            if lifecycle.status_of(stage, canister):
                stage.note(f"Starting {name}, which an interrupted command left stopped.")
                lifecycle.start(stage, canister)


def _create(
    stage: Stage, project: Project, name: str, cycles: int, subnet: Principal | None
) -> None:
    ids = stage.ids
    if not isinstance(ids, ConnectedIds):
        ids.write(name, Record(placement.create(stage, project.placements.get(name), cycles)))
        return
    ledger = Ledger(stage.net, stage.deployer)
    subnet = subnet or placement.beside_the_others(stage, project)
    created = ledger.create(ids, name, cycles, subnet, stage.site.flag)
    stage.note(f"Created {name} ({created}).")


def _apply(
    stage: Stage, project: Project, step: Step, ids: dict[str, Principal], options: Options
) -> Outcome:
    net, release = stage.net, step.release
    target = {"canister_id": (canister := ids[release.name])}

    status = lifecycle.read_status(stage, canister)
    if step.status and status["module_hash"] != step.status["module_hash"]:
        raise CanneryError(
            f"The module of {release.name} has changed since the plan was made. Deploy again."
        )
    # Settings go first, because init and upgrade hooks run under them.
    configurer = Configurer(project, ids, stage.deployer, stage.note)
    if changes := configurer.changes(release.canister, status):
        net.management.update_settings({**target, "settings": changes})

    if step.action != "unchanged":
        if options.sync:
            hooks.before_install(project, release.canister, ids)
        _install(stage, canister, step, status)
    elif status["memory_metrics"]["wasm_chunk_store_size"]:
        install.clear_leftovers(net, canister, release.module)
    return Outcome(release.name, canister, step.action, sorted(changes))


def _install(stage: Stage, canister: Principal, step: Step, status: dict[str, Any]) -> None:
    release, ids = step.release, stage.ids
    module, argument = release.module, release.argument(is_upgrade=step.action == "upgraded")
    before = ids.read()[release.name]
    digest = sha256(release.given_upgrade_argument or argument).hexdigest()
    after = {"module": release.module_hash.hex(), "argument": digest}

    def progress(done: int, total: int) -> None:
        stage.progress(f"Uploading {release.name}: {done} of {total} chunks")

    # The upload comes before the stop, so that the canister is down for the install alone.
    with install.staged(stage.net, canister, module, argument, progress) as install_as:
        # Written ahead where the module's hash will tell a retry whether the install took place.
        if status["module_hash"] != release.module_hash:
            ids.amend(canister, **after)
        try:
            if step.action == "installed":
                install_as("install")
            else:
                with lifecycle.paused(stage, canister):
                    install_as(
                        install.upgrade_mode(module) if step.action == "upgraded" else "reinstall"
                    )
        except Reject:
            ids.amend(canister, module=before.module, argument=before.argument)
            raise
        ids.amend(canister, **after)
