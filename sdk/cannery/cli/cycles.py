"""`cannery cycles`."""

from cannery.cli.options import EnvironmentOption, IdentityOption, command_group, open_workspace
from cannery.cli.output import JsonOption, report

app = command_group("See what an identity has to pay for canisters with.")


@app.command()
def balance(
    environment: EnvironmentOption = "local",
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the identity's cycles on the cycles ledger."""
    from cannery.identity import current, principal
    from cannery.project.ledger import Ledger

    owner = principal(identity or current())
    # A balance is public, so this takes no password.
    cycles = Ledger(open_workspace("anonymous", environment).net, owner).balance()
    report({"owner": owner, "balance": cycles}, f"{owner} has {cycles:,} cycles.", as_json=as_json)
