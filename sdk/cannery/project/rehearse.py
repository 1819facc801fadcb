"""Tries a deploy's upgrades on a copy of the local network."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from cannery.project.checkpoints import Checkpoints
from cannery.project.configure import Configurer
from cannery.project.ids import Ids
from cannery.project.manifest import Project
from cannery.project.release import Release
from cannery.project.workspace import Workspace
from cannery.testing.rehearsal import Rehearsal, rehearse_upgrade
from cannery_emulator.values import Principal


class Rehearsed(NamedTuple):
    name: str
    id: Principal
    findings: Rehearsal

    def plain(self) -> dict[str, Any]:
        found = self.findings
        why = found.failure and {
            key: getattr(found.failure, key) for key in ("code", "error_code", "message")
        }
        return {
            "name": self.name,
            "id": self.id,
            "problems": found.problems,
            "failure": why,
            "incompatible": found.incompatible,
            "changed": [it._asdict() for it in found.changed],
            "timer_lost": found.timer_lost,
            "open_calls": found.open_calls,
            "instructions": found.instructions,
            "instruction_share": found.instruction_share,
        }


def rehearse(
    workspace: Workspace, project: Project, releases: list[Release]
) -> Iterator[Rehearsed]:
    """Each is tried alone, on the network as it is now, and under the settings it would get."""
    with Checkpoints(workspace).copy() as copy:
        records = Ids(workspace.root, str(copy.subnets[0].id), project.site.environment).read()
        ids = {name: it.id for name, it in records.items()}
        configurer = Configurer(project, ids, workspace.identity.principal)
        for release in releases:
            canister = ids.get(release.name)
            if canister is None or copy._module_hash(canister) is None:
                workspace.note(f"{release.name} is not deployed, so it has no upgrade to rehearse.")
                continue
            net, target = copy.fork(), {"canister_id": canister}
            with net.caller(workspace.identity):
                status = net.management.canister_status(target)
                if changes := configurer.changes(release.canister, status):
                    net.management.update_settings({**target, "settings": changes})
                wasm, argument = release.module.wasm, release.argument(is_upgrade=True)
                findings = rehearse_upgrade(net, canister, wasm, arg=argument)
            yield Rehearsed(release.name, canister, findings)
