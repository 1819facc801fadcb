"""`cannery identity`."""

from pathlib import Path
from typing import Annotated

import typer

from cannery.cli.options import command_group
from cannery.cli.output import JsonOption, note, report, table
from cannery.errors import UsageError

app = command_group("Manage the keys that sign your calls.")

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The identity's name.")]
EncryptOption = Annotated[
    bool, typer.Option("--encrypt/--no-encrypt", help="Keep the key under a password.")
]


@app.command()
def new(name: NameArgument, encrypt: EncryptOption = False, as_json: JsonOption = False) -> None:
    """Make a key, and print its principal."""
    from cannery import identity

    principal = identity.create(name, encrypt=encrypt).principal
    report({"name": name, "principal": principal}, str(principal), as_json=as_json)


@app.command("import")
def import_identity(
    name: NameArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A PEM file, encrypted or not.")],
    encrypt: EncryptOption = True,
    as_json: JsonOption = False,
) -> None:
    """Keep a copy of a key, and print its principal."""
    from cannery import identity

    principal = identity.take_in(name, file, encrypt=encrypt).principal
    report({"name": name, "principal": principal}, str(principal), as_json=as_json)


@app.command()
def export(name: NameArgument, as_json: JsonOption = False) -> None:
    """Print a key as PEM, unencrypted. Whoever has that text can act as you."""
    from cannery import identity

    pem = identity.export(name).decode().rstrip()
    report({"name": name, "pem": f"{pem}\n"}, pem, as_json=as_json)


@app.command("list")
def list_identities(as_json: JsonOption = False) -> None:
    """List the identities. A star marks the one in use."""
    from cannery import identity

    def principal(name: str) -> str | None:
        try:
            return str(identity.principal(name))
        except (UsageError, OSError) as error:  # one bad key must not hide the others
            note(f"Warning: {error}")
            return None

    in_use = identity.current()
    found = [
        {
            "name": name,
            "principal": principal(name),
            "in_use": name == in_use,
            "encrypted": identity.is_encrypted(name),
        }
        for name in identity.names()
    ]
    rows = (
        (
            "*" if it["in_use"] else "",
            it["name"],
            it["principal"] or "?",
            "encrypted" if it["encrypted"] else "",
        )
        for it in found
    )
    report({"identities": found}, table(rows), as_json=as_json)


@app.command()
def use(name: NameArgument, as_json: JsonOption = False) -> None:
    """Sign with this identity from now on."""
    from cannery import identity

    identity.use(name)
    principal = identity.principal(name)
    report({"name": name, "principal": principal}, f"Using {name} ({principal}).", as_json=as_json)
