"""`cannery doctor`. Each check is a function in `_CHECKS`; none installs or starts anything."""

from collections.abc import Callable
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


def _project() -> Finding:
    from cannery.project.manifest import load_project
    from cannery.project.root import MANIFEST, find_root

    try:
        root = find_root()
    except ProjectError as error:
        return "warning", str(error)
    canisters = ", ".join(load_project(root).canisters) or "no canisters"
    return "ok", f"{root / MANIFEST} ({canisters})"


def _network() -> Finding:
    from cannery.project.workspace import Workspace
    from cannery_emulator import control

    try:
        folder = Workspace().network_dir
    except ProjectError:
        return "warning", "A network belongs to a project, and there is none here."
    status = control.status(folder)
    if status["state"] == "running":
        return "ok", f"It is running at {status['url']}."
    if status["state"] != "stopped":
        return "warning", f"It is {status['state']}. Its supervisor is process {status['pid']}."
    port = control.last_port(folder)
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
    "project": _project,
    "network": _network,
}
