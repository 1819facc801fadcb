"""The names that a project has given to the canisters of its served network."""

import json
from pathlib import Path

from cannery_emulator.cluster import Cluster
from cannery_emulator.errors import UsageError
from cannery_emulator.link import Endpoint
from cannery_emulator.values import Principal


async def deployed_names(state_dir: Path, cluster: Cluster) -> dict[str, Principal]:
    """Each as `<name>.<environment>`, which is `icp`'s form, and those of `local` also alone.

    They are in the `ids.json` beside the network's folder. Its damage is for commands to report.
    """
    _, root_subnet = await cluster.request(Endpoint.DESCRIBE)
    try:
        network = json.loads(root_subnet)["id"]
        environments = json.loads((state_dir.parent / "ids.json").read_bytes())["environments"]
        return {
            label: Principal(record["id"])
            for environment, entry in environments.items()
            if entry["network"] == network  # On another, the same ids are other canisters'.
            for name, record in entry["canisters"].items()
            for label in (f"{name}.{environment}", *([name] if environment == "local" else []))
        }
    except (AttributeError, LookupError, OSError, TypeError, UsageError, ValueError):
        return {}


async def names_by_id(state_dir: Path, cluster: Cluster) -> dict[str, str]:
    """The shortest name of each canister that has one, by the text of its id."""
    names = await deployed_names(state_dir, cluster)
    return {str(names[name]): name for name in sorted(names, key=len, reverse=True)}
