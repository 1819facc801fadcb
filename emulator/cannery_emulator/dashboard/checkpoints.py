"""Lists, saves and restores checkpoints for the page.

A project's names for its canisters go into a checkpoint and come back with it. The files that hold
them belong to `cannery checkpoint`, so in a project that command is run.
"""

import asyncio
import json
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from cannery_emulator import orders
from cannery_emulator.cluster import Cluster
from cannery_emulator.errors import CanneryError, UsageError
from cannery_emulator.values import describe, is_text

_MANIFESTS = "icp.yaml", "dfx.json"
_MISUSE = 2


class Checkpoints:
    def __init__(self, cluster: Cluster, state_dir: Path) -> None:
        self._cluster = cluster
        self._state_dir = state_dir

    async def survey(self) -> list[dict[str, Any]]:
        listed = json.loads(await asyncio.to_thread(self._cluster.folder.survey))
        shown = "name", "height", "time_ns", "bytes", "problem"
        return [{key: it[key] for key in shown} for it in listed if it["name"]]

    async def save(self, name: str | None) -> dict[str, Any]:
        if name is not None:
            self._cluster.folder.check_vacant(_checked(name))
        if root := self._project():
            report = await _run(root, "save", *filter(None, [name]))
        else:
            report = await orders.save(self._cluster, name, notes="")
        return {"name": report["name"]}

    async def restore(self, name: str) -> dict[str, Any]:
        self._cluster.folder.saved_path(_checked(name))  # A slip is no reason to stop the network.
        if root := self._project():
            report = await _run(root, "restore", name)
        else:
            report = await orders.restore(self._cluster, name, notes="")
        return {"kept_as": report["replaced"]["kept_as"]}

    def _project(self) -> Path | None:
        root = self._state_dir.parent.parent
        is_in_place = self._state_dir == root / ".cannery" / "network"
        return root if is_in_place and any((root / it).is_file() for it in _MANIFESTS) else None


def _checked(name: str) -> str:
    if not is_text(name):
        raise UsageError(f"A checkpoint's name is text, not {describe(name)}.")
    return name


async def _run(root: Path, verb: str, *names: str) -> Any:
    command = sys.executable, "-P", "-m", "cannery", "checkpoint", verb, "--json", "--", *names
    process = await asyncio.create_subprocess_exec(
        *command, cwd=root, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
    )
    report, complaint = await process.communicate()
    if process.returncode != 0:
        kind = UsageError if process.returncode == _MISUSE else CanneryError
        raise kind(complaint.decode(errors="replace").strip().removeprefix("Error: "))
    return json.loads(report)
