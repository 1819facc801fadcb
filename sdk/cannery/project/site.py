"""Where an environment's canisters live. `cannery call` imports this."""

from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from cannery.project.root import LOCAL, manifest_of, mentions

MAINNET = "ic"
_MAINNET_DOMAINS = "icp-api.io", "icp0.io", "ic0.app", "icp.net", "mainnet.dfinity.network"

RootKey = bytes | Literal["mainnet", "fetch"]


class Site(NamedTuple):
    environment: str = LOCAL
    network: str = LOCAL
    url: str | None = None
    """`None` for a managed network. All of those are the one that Cannery runs for the project."""
    root_key: RootKey = "fetch"

    @property
    def is_connected(self) -> bool:
        return self.url is not None

    @property
    def is_mainnet(self) -> bool:
        return self.root_key == "mainnet"

    @property
    def flag(self) -> str:
        """What a suggested command needs, to act here."""
        return "" if self.environment == LOCAL else f" -e {self.environment}"


def connected(environment: str, network: str, url: str, root_key: RootKey) -> Site:
    """Mainnet is never asked for its key: whoever answered in its place would give their own."""
    host = f".{urlsplit(url).hostname}".removesuffix(".")
    if root_key == "fetch" and host.endswith(tuple(f".{it}" for it in _MAINNET_DOMAINS)):
        root_key = "mainnet"
    return Site(environment, network, url, root_key)


def mainnet(environment: str) -> Site:
    return Site(environment, MAINNET, "https://icp-api.io", "mainnet")


def find_site(root: Path, environment: str) -> Site:
    if environment == LOCAL:
        if not mentions(manifest_of(root), "networks", "environments"):
            return Site()

        from cannery.project.outline import is_plainly_local

        if is_plainly_local(root):
            return Site()

    from cannery.project.manifest import load_site

    return load_site(root, environment)
