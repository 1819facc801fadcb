"""Loads a project from its `icp.yaml` or its `dfx.json`, with its `cannery.toml`."""

from dataclasses import replace
from pathlib import Path

from cannery.errors import UsageError, suggest
from cannery.project.config import Config
from cannery.project.dfx import DfxFile
from cannery.project.icp import IcpFile
from cannery.project.model import Canister, Project
from cannery.project.root import LOCAL, find_nearest, find_root, is_dfx
from cannery.project.site import Site
from cannery.project.wishes import Wishes
from cannery_emulator.plan import Plan, QueryPlan

__all__ = ["Canister", "Project", "environments", "load_project", "load_site", "load_wishes"]


def load_project(start: Path | None = None, environment: str = LOCAL) -> Project:
    """The project that `start`, or the working folder, is in. Other environments go unchecked."""
    root, nearest = find_root(start), find_nearest(start)
    file = _open(root, environment)
    project, config = file.project(environment), Config(root)
    names = [*project.canisters, *project.left_out, *project.remote]
    subnets = config.subnets or file.managed().subnets or Plan().subnets
    placements = {**project.placements}
    for name, it in config.placements(names, subnets).items():
        earlier = placements.get(name, it._replace(id=None))
        # Environments share the local network, where only one canister can have an id.
        wanted = it.id if environment == LOCAL else None
        placements[name] = it._replace(id=wanted or earlier.id, fallback=earlier.fallback)
    return replace(
        project,
        placements={} if project.site.is_connected else placements,
        scope=None if nearest == root else nearest,
    )


def environments(root: Path) -> list[str]:
    return _open(root).environments


def load_site(root: Path, environment: str) -> Site:
    return _open(root, environment).site(environment)


def load_wishes(root: Path) -> Wishes:
    """Leaves the canisters unread, so that a slip in one does not keep the network down."""
    config, managed = Config(root), _open(root).managed()
    if config.subnets is None and managed.refusal:
        raise managed.refusal
    network = config.network
    subnets = config.subnets or managed.subnets
    queries = QueryPlan(**network.queries.model_dump()) if network.queries else None
    plain = network.model_dump(exclude={"subnets", "queries"})
    return Wishes(subnets, port=managed.port, queries=queries, **plain)


def _open(root: Path, environment: str = LOCAL) -> IcpFile | DfxFile:
    file = DfxFile(root) if is_dfx(root) else IcpFile(root)
    if environment not in file.environments:
        advice = suggest(environment, file.environments)
        raise UsageError(f"The project has no environment named {environment!r}. {advice}")
    return file
