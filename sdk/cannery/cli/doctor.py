"""`cannery doctor`. Each check is a function in `_CHECKS`; none installs or starts anything."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import typer

from cannery.cli.output import JsonOption, report
from cannery.errors import CanneryError, ProjectError

Finding = tuple[Literal["ok", "warning", "error"], str]


def doctor(as_json: JsonOption = False) -> None:
    """Check that this machine and this project are ready."""
    findings = [(name, *_run(check)) for name, check in _CHECKS.items()]
    checks = [dict(zip(("name", "status", "detail"), row, strict=True)) for row in findings]
    lines = (f"{status:<8} {name:<10} {detail}" for name, status, detail in findings)
    report({"checks": checks}, "\n".join(lines), as_json=as_json)
    if any(status == "error" for _, status, _ in findings):
        raise typer.Exit(1)


def _run(check: Callable[[], Finding]) -> Finding:
    try:
        return check()
    except (CanneryError, OSError) as error:
        return "error", str(error)


def _toolchain() -> Finding:
    from cannery.build.toolchain import TARGET, find_toolchain

    toolchain = find_toolchain(Path.cwd())
    if toolchain is None:
        return "warning", f"There is no Rust for {TARGET} yet. The first Rust build installs it."
    return "ok", f"{toolchain.version(Path.cwd())} in {toolchain.bin_dir}"


def _linker() -> Finding:
    from cannery.build.toolchain import NO_LINKER, find_linker

    linker = find_linker()
    return ("ok", linker) if linker else ("warning", NO_LINKER)


def _python_runtime() -> Finding:
    from cannery.compiler.runtime import runtime_dir

    if (folder := runtime_dir()).is_dir():
        return "ok", str(folder)
    return "warning", "It is not built yet. The first Python canister builds it, in a few minutes."


def _cache() -> Finding:
    import tempfile

    from cannery_emulator.paths import cache_dir

    folder = cache_dir()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return "error", f"Cannot write to {folder}: {error.strerror}. Set CANNERY_CACHE_DIR."
    return "ok", str(folder)


def _sandbox() -> Finding:
    """In a child, since there is no way back."""
    import json
    import subprocess
    import sys

    probe = "import json, cannery_emulator._native as core; print(json.dumps(core.confine([], [])))"
    child = subprocess.run([sys.executable, "-P", "-c", probe], capture_output=True, check=False)
    if child.returncode:
        return "error", f"A confined process ended with status {child.returncode}."
    files, calls = json.loads(child.stdout)
    gaps = [
        files and f"Processes that run canisters can open your files: {files}.",
        calls and f"Processes that run canisters can use the network: {calls}.",
    ]
    if any(gaps):
        return "warning", " ".join(filter(None, gaps))
    return "ok", "Landlock and seccomp confine the processes that run a served network's canisters."


def _project() -> Finding:
    from cannery.build.canister import check_buildable
    from cannery.project.ids import ConnectedIds
    from cannery.project.manifest import environments, load_project, load_wishes
    from cannery.project.root import find_root, manifest_of

    try:
        root = find_root()
    except ProjectError as error:
        return "warning", str(error)
    load_wishes(root)
    projects = [load_project(root, it) for it in environments(root)]
    for project in projects:
        if project.site.is_connected:
            ConnectedIds(root, project.site.environment).read()
    try:
        for project in projects:
            for canister in project.select(project.canisters):
                project.check_deployable(canister)
                check_buildable(canister)
    except ProjectError as refusal:  # the other canisters and environments still work
        return "warning", str(refusal)
    canisters = ", ".join(projects[0].canisters) or "no canisters"
    return "ok", f"{manifest_of(root)} ({canisters})"


def _network() -> Finding:
    from cannery.project.workspace import Workspace
    from cannery_emulator import control

    try:
        workspace = Workspace()
    except ProjectError:
        return "warning", "A network belongs to a project, and there is none here."
    status = control.status(folder := workspace.network_dir)
    if status["state"] == "running":
        return "ok", f"It is running at {status['url']}."
    if status["state"] != "stopped":
        return "warning", f"It is {status['state']}. Its supervisor is process {status['pid']}."
    port = control.last_port(folder)
    with suppress(ProjectError):  # the check of the project tells of it
        port = workspace.wishes.port_for(folder)
    try:
        control.bind(port).close()
    except CanneryError as error:
        return "warning", str(error)
    return "ok", f"It is stopped, and can start on {f'port {port}' if port else 'any free port'}."


_CHECKS = {
    "toolchain": _toolchain,
    "linker": _linker,
    "python": _python_runtime,
    "cache": _cache,
    "sandbox": _sandbox,
    "project": _project,
    "network": _network,
}
