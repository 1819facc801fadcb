"""`cannery init`."""

from pathlib import Path
from typing import Annotated

import typer

from cannery.cli.output import JsonOption, note, report


def init(
    name: Annotated[str, typer.Argument(help="The name of the folder and of its canister.")],
    template: Annotated[str, typer.Option(metavar="NAME", help="What to start from.")] = "rust",
    as_json: JsonOption = False,
) -> None:
    """Make a new project."""
    from cannery.project.root import manifest_of
    from cannery.scaffold import create_project

    root = create_project(name, template, Path.cwd())
    created = {"name": name, "template": template, "path": str(root)}
    report(created, f"Created {name} from the {template} template.", as_json=as_json)
    command = "deploy" if manifest_of(root).is_file() else "job run . chunks:README.md"
    note(f"Next: cd {name} && cannery {command}")
