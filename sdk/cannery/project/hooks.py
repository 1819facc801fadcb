"""The scripts that a project runs around an install, with the variables of `icp` or `dfx`."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from cannery.build.dfx import dfx_variables, run_dfx_commands
from cannery.build.script import run_commands, secrets
from cannery.errors import BuildError, CanneryError
from cannery.project.model import Canister, Project
from cannery.project.steps import ScriptStep
from cannery_emulator.values import Principal

Ids = Mapping[str, Principal]


def before_install(project: Project, canister: Canister, ids: Ids) -> None:
    if canister.dfx:
        with _failing_as(f"Cannot deploy {canister.name}."):
            _run_dfx(project, canister, ids, canister.dfx.fields.pre_install)


def after_install(project: Project, canister: Canister, ids: Ids) -> None:
    if canister.dfx:
        with _failing_as(f"{canister.name} is deployed, but its post_install failed."):
            _run_dfx(project, canister, ids, canister.dfx.fields.post_install)


def sync(project: Project, canister: Canister, ids: Ids) -> None:
    variables = {
        "ICP_CLI_ENVIRONMENT": project.site.environment,
        "ICP_CLI_NETWORK": project.site.network,
        "ICP_CLI_CID": str(ids[canister.name]),
    }
    for name, it in ids.items():
        variables[f"ICP_CLI_CID_{re.sub('[^A-Z0-9]', '_', name.upper())}"] = str(it)
    for step in canister.sync.steps if canister.sync else ():
        assert isinstance(step, ScriptStep), "a plugin is refused before the deploy"
        with _failing_as(f"{canister.name} is deployed, but its sync failed."):
            run_commands(step.lines, canister.folder, variables | secrets())


def _run_dfx(project: Project, canister: Canister, ids: Ids, commands: list[str]) -> None:
    variables = dfx_variables(project, canister, {**ids, **project.remote})
    run_dfx_commands(commands, project.root, variables | secrets())


@contextmanager
def _failing_as(sentence: str) -> Iterator[None]:
    try:
        yield
    except BuildError as error:
        raise CanneryError(f"{sentence} {error}") from None
