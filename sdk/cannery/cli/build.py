"""`cannery build`."""

from typing import Annotated

import typer

from cannery.cli.output import JsonOption, note, report


def build(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="CANISTER", help="What to build. The default is all."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Build the project's canisters."""
    import hashlib

    from cannery.build import build_canister
    from cannery.project.files import shown
    from cannery.project.manifest import load_project

    project = load_project()
    canisters = project.select(names)
    if not canisters:
        note("The project has no canisters.")

    built, lines = [], []
    for canister in canisters:
        note(f"Building {canister.name}")
        path = build_canister(project, canister)
        module = path.read_bytes()
        sha256 = hashlib.sha256(module).hexdigest()
        built.append(
            {"name": canister.name, "path": str(path), "size": len(module), "sha256": sha256}
        )
        lines.append(f"{canister.name}: {shown(path)} ({len(module):,} bytes)")
    report({"canisters": built}, "\n".join(lines), as_json=as_json)
