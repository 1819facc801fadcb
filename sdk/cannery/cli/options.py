"""The arguments and options that several commands share."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from cannery.cli.output import note
from cannery.errors import UsageError

if TYPE_CHECKING:
    from cannery.project.workspace import Workspace

CanisterArgument = Annotated[
    str, typer.Argument(metavar="CANISTER", help="A canister's name or id.")
]
CallArgument = Annotated[
    str | None,
    typer.Argument(metavar="ID", help="From `cannery trace --list`. The default is the last call."),
]
IdentityOption = Annotated[
    str | None,
    typer.Option("--identity", metavar="NAME", help="Who calls. The default is the one in use."),
]
EnvironmentOption = Annotated[
    str, typer.Option("--environment", "-e", metavar="ENV", help="Which environment, such as ic.")
]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def command_group(summary: str) -> typer.Typer:
    return typer.Typer(help=summary, no_args_is_help=True, rich_markup_mode=None)


def open_workspace(identity: str | None = None, environment: str = "local") -> "Workspace":
    from cannery.project.workspace import Workspace

    return Workspace(identity, note, environment)


def parse_cycles(amount: str) -> int:
    from cannery.project.fields import Cycles

    advice = "Give a whole number below 2**128, bare or in one of: k, m, b, t."
    return _parse(Cycles, amount, f"{amount!r} is not an amount of cycles. {advice}")


def parse_bytes(amount: str) -> int:
    from cannery.project.fields import Bytes

    advice = "Give a whole number of bytes, bare or in one of: kB, KiB, MB, MiB, GB, GiB."
    return _parse(Bytes, amount, f"{amount!r} is not a size. {advice}")


def _parse(kind: Any, amount: str, problem: str) -> int:
    from pydantic import TypeAdapter, ValidationError

    try:
        return int(TypeAdapter(kind).validate_python(amount))
    except ValidationError:
        raise UsageError(problem) from None
