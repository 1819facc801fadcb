"""`cannery deploy`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cannery.cli.options import (
    EnvironmentOption,
    IdentityOption,
    YesOption,
    open_workspace,
    parse_cycles,
)
from cannery.cli.output import JsonOption, confirm, note, report, result
from cannery.errors import CanneryError, UsageError

if TYPE_CHECKING:
    from cannery.project.manifest import Project
    from cannery.project.plan import Plan
    from cannery.project.release import Release
    from cannery.project.workspace import Workspace

_NOTHING_TO_REHEARSE = "There is no upgrade to rehearse. Run `cannery deploy` first."


def deploy(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="CANISTER", help="What to deploy. The default is all."),
    ] = None,
    environment: EnvironmentOption = "local",
    mode: Annotated[
        Literal["auto", "install", "upgrade", "reinstall"],
        typer.Option(help="auto installs, upgrades or skips. reinstall wipes the data."),
    ] = "auto",
    argument: Annotated[
        str | None,
        typer.Option(metavar="CANDID", help="Init arguments, in place of those in the project."),
    ] = None,
    cycles: Annotated[
        str | None,
        typer.Option(metavar="AMOUNT", help="For each new canister: 100t locally, otherwise 2t."),
    ] = None,
    subnet: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Where a connected network creates new canisters."),
    ] = None,
    allow_breaking: Annotated[
        bool, typer.Option("--allow-breaking", help="Upgrade even if that breaks clients.")
    ] = False,
    no_sync: Annotated[
        bool, typer.Option("--no-sync", help="Leave out sync steps and install hooks.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Build, print the plan, and change nothing.")
    ] = False,
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Upgrade a copy, and report what would break.")
    ] = False,
    yes: YesOption = False,
    identity: IdentityOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build canisters, and install or upgrade them."""
    from cannery.cli.plan import Review
    from cannery.project import deploy as deployment
    from cannery.project import release
    from cannery.project.pages import page_url
    from cannery_emulator.values import Principal

    workspace = open_workspace(identity, environment)
    project, site = workspace.project, workspace.site
    canisters = project.select(names)
    chosen = names or list(project.canisters)
    if argument is not None and len(set(chosen)) != 1:
        raise UsageError("--argument is for one canister. Name it: `cannery deploy CANISTER`.")
    if subnet is not None and not site.is_connected:
        raise UsageError(
            "--subnet is for connected networks. Locally, cannery.toml places canisters."
        )
    options = deployment.Options(
        None if cycles is None else parse_cycles(cycles),
        None if subnet is None else Principal(subnet),
        sync=not no_sync,
    )
    for canister in canisters:
        release.check(project, canister, sync=options.sync and not rehearse)

    deployed = workspace.remembered_ids()
    if rehearse:
        _check_rehearsal(
            workspace,
            mode,
            dry_run=dry_run,
            any_deployed=any(it.name in deployed for it in canisters),
        )
    if site.is_connected:
        _check_signer(workspace, identity)
    else:
        _ = workspace.wishes  # A slip in them is found before the time is spent on a build.
        wiped = [it for it in chosen if it in deployed and project.canisters[it] in canisters]
        if mode == "reinstall" and wiped and not dry_run:
            confirm(f"Reinstalling wipes all the data of {', '.join(wiped)}.", yes=yes)

    releases, ids = [], release.build_ids(project, deployed, [it.name for it in canisters])
    for canister in canisters:
        note(f"Building {canister.name}")
        is_chosen = canister.name in chosen
        prepared = release.prepare(project, canister, argument if is_chosen else None, ids)
        releases.append(replace(prepared, is_chosen=is_chosen))
    if not releases:
        note("The project has no canisters.")
    if rehearse:
        _rehearse(workspace, project, releases, as_json=as_json)
        return

    review = Review(site, yes, allow_breaking, options.sync)

    def only_show(plan: "Plan") -> bool:
        report(review.data(plan), review.text(plan), as_json=as_json)
        review.check(plan)
        return False

    options = options._replace(approve=only_show if dry_run else review.approve)
    outcomes = []
    for outcome in (
        deployment.deploy(workspace, project, releases, mode, options) if releases else ()
    ):
        built = next(it for it in releases if it.name == outcome.name)
        url = page_url(workspace, built, outcome.id)
        outcomes.append({**outcome._asdict(), "url": url})
        what: str = outcome.action
        if outcome.settings and outcome.action != "installed":
            what += f", set {', '.join(outcome.settings)}"
        if url:
            what += f", at {url}"
        (note if as_json else result)(f"{outcome.name} ({outcome.id}): {what}")
    if not (dry_run and releases):
        report({"canisters": outcomes}, "", as_json=as_json)


def _check_signer(workspace: "Workspace", name: str | None) -> None:
    from cannery import identity

    name = name or identity.current()
    if workspace.site.is_mainnet and name == identity.ANONYMOUS:
        raise UsageError("Anyone could take over what the anonymous identity deploys to mainnet.")
    _ = workspace.identity  # Its password is asked for before the build, and not after it.
    if workspace.site.is_mainnet and not identity.is_encrypted(name):
        advice = "`cannery identity new --encrypt` makes one that is."
        note(f"Warning: the key of {name} is not encrypted. {advice}")


def _check_rehearsal(
    workspace: "Workspace", mode: str, *, dry_run: bool, any_deployed: bool
) -> None:
    workspace.require_local("A rehearsal")
    if dry_run:
        raise UsageError("Give --rehearse or --dry-run, not both.")
    if mode not in ("auto", "upgrade"):
        raise UsageError(f"--rehearse tries an upgrade. Leave out --mode {mode}.")
    if not any_deployed:
        raise UsageError(_NOTHING_TO_REHEARSE)


def _rehearse(
    workspace: "Workspace", project: "Project", releases: "list[Release]", *, as_json: bool
) -> None:
    from textwrap import indent

    from cannery.project.rehearse import rehearse

    found = list(rehearse(workspace, project, releases))
    if not found:
        raise UsageError(_NOTHING_TO_REHEARSE)
    lines = (f"{it.name} ({it.id}):\n{indent(str(it.findings), '  ')}" for it in found)
    report({"canisters": [it.plain() for it in found]}, "\n".join(lines), as_json=as_json)
    if troubled := ", ".join(it.name for it in found if it.findings.problems):
        raise CanneryError(f"Upgrading {troubled} would have problems. Nothing was changed.")
