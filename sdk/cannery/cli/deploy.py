"""`cannery deploy`."""

from typing import Annotated, Literal

import typer

from cannery.cli.options import IdentityOption, YesOption, open_workspace
from cannery.cli.output import JsonOption, confirm, note, report, result
from cannery.errors import UsageError


def deploy(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="CANISTER", help="What to deploy. The default is all."),
    ] = None,
    environment: Annotated[
        str, typer.Option("--environment", "-e", metavar="ENV", help="Where to deploy.")
    ] = "local",
    mode: Annotated[
        Literal["auto", "install", "upgrade", "reinstall"],
        typer.Option(help="auto installs, upgrades or skips. reinstall wipes the data."),
    ] = "auto",
    argument: Annotated[
        str | None,
        typer.Option(metavar="CANDID", help="Init arguments, in place of those in icp.yaml."),
    ] = None,
    yes: YesOption = False,
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build canisters, and install or upgrade them."""
    from cannery.project import release
    from cannery.project.deploy import deploy as deploy_releases
    from cannery.project.ids import LOCAL
    from cannery.project.manifest import load_project

    if environment != LOCAL:
        raise UsageError(
            f"Cannery does not support deploying to the environment {environment!r}, only to "
            f"{LOCAL!r}. Deploy there with `icp`."
        )
    workspace = open_workspace(identity)
    project = load_project(workspace.root)
    canisters = project.select(names)
    if argument is not None and len(canisters) != 1:
        raise UsageError("--argument is for one canister. Name it: `cannery deploy CANISTER`.")
    for canister in canisters:
        release.check(project, canister)
    _ = workspace.wishes  # A slip in them is found before the time is spent on a build.
    deployed = workspace.remembered()
    if mode == "reinstall" and (wiped := [it.name for it in canisters if it.name in deployed]):
        confirm(f"Reinstalling wipes all the data of {', '.join(wiped)}.", yes=yes)

    releases = []
    for canister in canisters:
        note(f"Building {canister.name}")
        releases.append(release.prepare(project, canister, argument))
    if not releases:
        note("The project has no canisters.")

    outcomes = []
    for outcome in deploy_releases(workspace, project, releases, mode) if releases else ():
        outcomes.append(outcome._asdict())
        what: str = outcome.action
        if outcome.settings and outcome.action != "installed":
            what += f", set {', '.join(outcome.settings)}"
        (note if as_json else result)(f"{outcome.name} ({outcome.id}): {what}")
    report({"canisters": outcomes}, "", as_json=as_json)
