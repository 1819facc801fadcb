"""The arguments and options that several commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

from cannery.cli.output import note

if TYPE_CHECKING:
    from cannery.project.workspace import Workspace

CanisterArgument = Annotated[
    str, typer.Argument(metavar="CANISTER", help="A canister's name or id.")
]
IdentityOption = Annotated[
    str | None,
    typer.Option("--identity", metavar="NAME", help="Who calls. The default is the one in use."),
]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def command_group(summary: str) -> typer.Typer:
    return typer.Typer(help=summary, no_args_is_help=True, rich_markup_mode=None)


def open_workspace(identity: str | None = None) -> "Workspace":
    from cannery.project.workspace import Workspace

    return Workspace(identity, note)
