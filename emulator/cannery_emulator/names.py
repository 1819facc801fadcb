"""The names that a project has given to the canisters of its served network."""

import json
from pathlib import Path

from cannery_emulator.cluster import Cluster
from cannery_emulator.errors import UsageError
from cannery_emulator.link import Endpoint
from cannery_emulator.values import Principal


async def deployed_names(state_dir: Path, cluster: Cluster) -> dict[str, Principal]:
    """From the `ids.json` beside the network's folder. Its damage is for commands to report."""
    _, root_subnet = await cluster.request(Endpoint.DESCRIBE)
    try:
        local = json.loads((state_dir.parent / "ids.json").read_bytes())["environments"]["local"]
        # On another network, the same ids are other canisters'.
        if local["network"] != json.loads(root_subnet)["id"]:
            return {}
        return {name: Principal(it["id"]) for name, it in local["canisters"].items()}
    except (AttributeError, LookupError, OSError, TypeError, UsageError, ValueError):
        return {}
