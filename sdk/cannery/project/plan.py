"""What a deploy would do and cost, found without changing anything."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from cannery.errors import CandidError, CanneryError, UsageError
from cannery.files import shown
from cannery.network import install
from cannery.network.local import Network
from cannery.network.reject import Reject
from cannery.project import configure, lifecycle
from cannery.project.ids import ConnectedIds, Record
from cannery.project.ledger import Ledger
from cannery.project.model import Project
from cannery.project.release import Release
from cannery.project.stage import Stage
from cannery_emulator.values import Principal

Mode = Literal["auto", "install", "upgrade", "reinstall"]
Action = Literal["installed", "upgraded", "reinstalled", "unchanged"]


class Step(NamedTuple):
    release: Release
    id: Principal | None
    """`None` if it is to be created."""
    action: Action
    status: dict[str, Any] | None
    settings: dict[str, Any]
    """Those that change. A canister that has no id yet has a stand-in here."""
    breaks: dict[str, str] | None
    """The methods that its clients would lose, or `None` if there is no Candid to tell by."""


class Bill(NamedTuple):
    payer: Principal
    balance: int | None
    """On the cycles ledger, which is asked only if a canister is to be created."""
    deposits: dict[str, int]
    """What each new canister is created with."""
    due: int
    """The most that leaves the ledger."""
    resumed: list[str]
    """Those that an interrupted deploy began to pay for."""
    unpaid: int
    """What is due for the others."""
    installs: dict[str, int]
    """An estimate of what each install takes from the canister's own balance."""


@dataclass(frozen=True)
class Plan:
    steps: list[Step]
    create: list[str]
    """With those that only settings name, which stay empty."""
    restart: dict[str, Principal] = field(default_factory=dict)
    """Those that an interrupted command left stopped."""
    bill: Bill | None = None
    """The local network costs nothing."""


def make_plan(
    stage: Stage, project: Project, releases: list[Release], mode: Mode, cycles: int
) -> Plan:
    named = (it for each in releases for it in configure.named_principals(each.canister.settings))
    needed = [it.name for it in releases] + [it for it in named if it in project.canisters]
    records = stage.ids.read()
    statuses = {name: _status(stage, name, records.get(name)) for name in needed}
    create = [name for name, status in statuses.items() if status is None]
    ids = {name: it.id for name, it in records.items()} | {it: Principal.named(it) for it in create}

    steps = []
    for release in releases:
        status, record = statuses[release.name], records.get(release.name)
        canister = record.id if record and status else None
        action = decide(release, record, (status or {}).get("module_hash"), mode)
        wanted = configure.Configurer(project, ids, stage.deployer)
        changes = wanted.changes(release.canister, status)
        breaks = (
            _breaks(stage, canister, release)
            if canister and action in ("upgraded", "reinstalled")
            else {}
        )
        steps.append(Step(release, canister, action, status, changes, breaks))
    restart = {name: it.id for name, it in records.items() if it.paused and name not in create}
    bill = _bill(stage, steps, create, cycles) if stage.site.is_connected else None
    return Plan(steps, create, restart, bill)


def decide(release: Release, record: Record | None, installed: bytes | None, mode: Mode) -> Action:
    action: Action
    mode = mode if release.is_chosen else "auto"
    if installed is None:
        if mode == "upgrade":
            raise UsageError(f"{release.name} has no module to upgrade. Leave out --mode.")
        action = "installed"
    elif mode == "install":
        raise UsageError(f"{release.name} has a module already. Leave out --mode to upgrade it.")
    elif mode == "reinstall":
        action = "reinstalled"
    else:
        given = release.given_upgrade_argument
        same_argument = given is None or (
            record is not None
            and record.argument == sha256(given).hexdigest()
            and record.module in (None, installed.hex())
        )
        if mode == "auto" and installed == release.module_hash and same_argument:
            return "unchanged"
        action = "upgraded"
    release.argument(is_upgrade=action == "upgraded")
    return action


@contextmanager
def deploying(name: str) -> Iterator[None]:
    try:
        yield
    except Reject as reject:
        raise CanneryError(f"Cannot deploy {name}. {reject}") from None


def _status(stage: Stage, name: str, record: Record | None) -> dict[str, Any] | None:
    with deploying(name):
        status = lifecycle.status_of(stage, record.id) if record else None
    # There, a missing canister more likely means the wrong network than the wish for a new one.
    if record and not status and isinstance(stage.ids, ConnectedIds):
        raise CanneryError(
            f"{shown(stage.ids.file.path)} says that {name} is {record.id}, and "
            f"{stage.site.url} has no such canister. After `cannery canister unlink "
            f"{name}{stage.site.flag}`, a deploy creates a new one."
        )
    return status


def _breaks(stage: Stage, canister: Principal, release: Release) -> dict[str, str] | None:
    with suppress(CandidError):  # an unreadable interface must not bar the upgrade that mends it
        old, new = stage.net._installed_interface(canister), release.module.interface
        if old and new:
            return new.breaks(old)
    return None


def _bill(stage: Stage, steps: list[Step], create: list[str], cycles: int) -> Bill:
    ids, payer = stage.ids, stage.deployer
    assert isinstance(ids, ConnectedIds)
    begun: Mapping[str, int] = {name: it.amount for name in create if (it := ids.payment(name))}
    deposits = {name: begun.get(name, cycles) for name in create}
    ledger = Ledger(stage.net, payer)
    balance, fee = (ledger.balance(), ledger.fee()) if create else (None, 0)
    installs = {it.release.name: _estimate(it) for it in steps if it.action != "unchanged"}
    due = sum(deposits.values()) + fee * len(create)
    unpaid = (cycles + fee) * (len(create) - len(begun))
    return Bill(payer, balance, deposits, due, list(begun), unpaid, installs)


def _estimate(step: Step) -> int:
    """What an install costs on 13 nodes here. An upgrade's hooks depend on data that we lack."""
    with Network() as net:
        canister = install.create(net, 10**15)
        before = net.balance(canister)
        argument = step.release.argument(is_upgrade=step.action == "upgraded")
        with suppress(Reject):  # its init may need what only the real network has
            install.install(net, canister, step.release.module, argument, "install")
        return before - net.balance(canister)
