"""`cannery build`."""

from typing import Annotated

import typer

from cannery.cli.options import EnvironmentOption, open_workspace
from cannery.cli.output import JsonOption, note, report


def build(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="CANISTER", help="What to build. The default is all."),
    ] = None,
    environment: EnvironmentOption = "local",
    as_json: JsonOption = False,
) -> None:
    """Build the project's canisters."""
    import hashlib

    from cannery.build.canister import build_canister
    from cannery.files import shown
    from cannery.project.release import build_ids

    workspace = open_workspace(None, environment)
    project = workspace.project
    canisters = project.select(names)
    ids = (
        build_ids(project, workspace.remembered_ids(), project.canisters)
        if any(it.dfx for it in canisters)
        else None
    )
    if not canisters:
        note("The project has no canisters.")

    built, lines = [], []
    for canister in canisters:
        note(f"Building {canister.name}")
        path = build_canister(project, canister, ids)
        module = path.read_bytes()
        sha256 = hashlib.sha256(module).hexdigest()
        built.append(
            {"name": canister.name, "path": str(path), "bytes": len(module), "sha256": sha256}
        )
        lines.append(f"{canister.name}: {shown(path)} ({len(module):,} bytes)")
    report({"canisters": built}, "\n".join(lines), as_json=as_json)
