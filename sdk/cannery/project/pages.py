"""Where a browser finds a deployed canister."""

import re

from cannery.project.release import Release
from cannery.project.root import LOCAL
from cannery.project.workspace import Workspace
from cannery_emulator.control import LOOPBACK
from cannery_emulator.values import Principal

_HOST_LABEL = re.compile(r"[a-z][a-z0-9_-]{0,62}")


def page_url(workspace: Workspace, release: Release, canister: Principal) -> str | None:
    """`None` if its Candid has no `http_request`, or the network's gateway is not known."""
    interface, site = release.module.interface, workspace.site
    if not interface or "http_request" not in interface.methods:
        return None
    if site.is_connected:
        return f"https://{canister}.icp0.io" if site.is_mainnet else None
    name = release.name.lower()
    is_unique = [it.lower() for it in workspace.remembered()].count(name) == 1
    is_plain = workspace.environment == LOCAL and is_unique and _HOST_LABEL.fullmatch(name)
    return workspace.net.url.replace(LOOPBACK, f"{name if is_plain else canister}.localhost")
