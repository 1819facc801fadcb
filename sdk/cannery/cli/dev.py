"""`cannery dev`."""

from typing import Annotated

import typer

from cannery.cli.options import IdentityOption
from cannery.cli.output import JsonOption, note

_MAX_NAMED = 3


def dev(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="CANISTER", help="What to deploy. The default is all."),
    ] = None,
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Deploy to the local network, and again whenever a file is saved."""
    import subprocess
    import sys

    from cannery.files import shown
    from cannery.identity import Identity
    from cannery.project.manifest import load_project
    from cannery.project.saves import Saves

    project = load_project()
    project.select(names)
    Identity.load(identity)  # No save would mend a slip in these.

    options = [*(["--identity", identity] if identity else []), *(["--json"] if as_json else [])]
    command = [sys.executable, "-P", "-m", "cannery", "deploy", *options, "--", *(names or [])]
    for changed in Saves(project.root, note):
        if changed:
            more = f" and {len(changed) - _MAX_NAMED} more" if changed[_MAX_NAMED:] else ""
            note(f"Changed: {', '.join(map(shown, changed[:_MAX_NAMED]))}{more}")
        # A process of its own starts from nothing each time, and whatever ends it spares this one.
        # With no input it cannot ask, and so does nothing that needs consent.
        failed = subprocess.call(command, stdin=subprocess.DEVNULL)
        note(f"{'The deploy failed. ' if failed else ''}Watching for changes. Ctrl-C ends it.")
