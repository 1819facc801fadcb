"""`cannery deploy`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cannery.cli.options import IdentityOption, YesOption, open_workspace
from cannery.cli.output import JsonOption, confirm, note, report, result
from cannery.errors import CanneryError, UsageError

if TYPE_CHECKING:
    from cannery.project.manifest import Project
    from cannery.project.release import Release
    from cannery.project.workspace import Workspace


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
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Upgrade a copy, and report what would break.")
    ] = False,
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
    if rehearse and mode not in ("auto", "upgrade"):
        raise UsageError(f"--rehearse tries an upgrade. Leave out --mode {mode}.")
    workspace = open_workspace(identity)
    project = load_project(workspace.root)
    canisters = project.select(names)
    if argument is not None and len(canisters) != 1:
        raise UsageError("--argument is for one canister. Name it: `cannery deploy CANISTER`.")
    for canister in canisters:
        release.check(project, canister)
    _ = workspace.wishes  # A slip in them is found before the time is spent on a build.
    deployed = workspace.remembered()
    if rehearse and not any(it.name in deployed for it in canisters):
        raise UsageError("There is no upgrade to rehearse. Run `cannery deploy` first.")
    if mode == "reinstall" and (wiped := [it.name for it in canisters if it.name in deployed]):
        confirm(f"Reinstalling wipes all the data of {', '.join(wiped)}.", yes=yes)

    releases = []
    for canister in canisters:
        note(f"Building {canister.name}")
        releases.append(release.prepare(project, canister, argument))
    if not releases:
        note("The project has no canisters.")
    if rehearse:
        _rehearse(workspace, project, releases, as_json=as_json)
        return

    outcomes = []
    for outcome in deploy_releases(workspace, project, releases, mode) if releases else ():
        outcomes.append(outcome._asdict())
        what: str = outcome.action
        if outcome.settings and outcome.action != "installed":
            what += f", set {', '.join(outcome.settings)}"
        (note if as_json else result)(f"{outcome.name} ({outcome.id}): {what}")
    report({"canisters": outcomes}, "", as_json=as_json)


def _rehearse(
    workspace: "Workspace", project: "Project", releases: "list[Release]", *, as_json: bool
) -> None:
    from textwrap import indent

    from cannery.project.rehearse import rehearse

    found = list(rehearse(workspace, project, releases))
    if not found:
        raise UsageError("There is no upgrade to rehearse. Run `cannery deploy` first.")
    lines = (f"{it.name} ({it.id}):\n{indent(str(it.findings), '  ')}" for it in found)
    report({"canisters": [it.plain() for it in found]}, "\n".join(lines), as_json=as_json)
    if troubled := ", ".join(it.name for it in found if it.findings.problems):
        raise CanneryError(f"Upgrading {troubled} would have problems. Nothing was changed.")
