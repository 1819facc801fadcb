"""Lists the keys in the JSON of commands and routes. Run it to write `json_keys.txt` again."""

import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import ProxyHandler, build_opener

from cannery_emulator import control

LISTING = Path(__file__).with_suffix(".txt")
STORED = Path(__file__).with_name("stored") / "0.1.0"

# In this order, in the stored project.
COMMANDS = [
    "start --detach",
    "build",
    "deploy --dry-run",
    "deploy --rehearse",
    "deploy",
    'call tally say ("hello")',
    "call tally refuse",
    "call tally add (1)",
    "trace",
    "trace --list",
    "bill --per-day 10",
    "profile tally total",
    "logs tally",
    "canister list",
    "canister status tally",
    "canister top-up tally 1t",
    "canister snapshot take tally",
    "canister migrate tally first",
    "cycles balance",
    "clock show",
    "fault slow 0",
    "status",
    "fault heal",
    "checkpoint save",
    "checkpoint list",
    "checkpoint export out.ckpt",
    "checkpoint import out.ckpt",
    "checkpoint verify",
    "replay",
    "identity list",
    "bindings",
    "simulate --rate 1 --seconds 10",
    "workshop list",
    "init new --template python",
]
LAST_COMMANDS = ["checkpoint restore seeded", "stop", "reset"]
# Their keys are data, such as the kinds of fee.
MAPS = {"bill", "fees", "instructions", "spent", "tariffs", "waits"}


def listing(folder: Path) -> str:
    for name in ("project", "config"):
        with tarfile.open(STORED / f"{name}.tar.xz") as archive:
            archive.extractall(folder / name, filter="data")
    try:
        found = {f"cannery {it}": _run(it, folder) for it in COMMANDS}
        found |= _routes(found)
        found |= {f"cannery {it}": _run(it, folder) for it in LAST_COMMANDS}
    finally:
        control.stop(folder / "project" / ".cannery" / "network")
    return "\n".join(
        f"{title}\n" + "".join(f"  {key}\n" for key in sorted(set(_keys(found[title]))))
        for title in sorted(found)
    )


def _run(line: str, folder: Path) -> Any:
    done = subprocess.run(
        [sys.executable, "-m", "cannery", *line.split(), "--json"],
        cwd=folder / "project",
        env={**os.environ, "CANNERY_CONFIG_DIR": str(folder / "config"), "CANNERY_PORT": "0"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stdout, f"{line}: {done.stderr}"
    return json.loads(done.stdout)


def _routes(told: dict[str, Any]) -> dict[str, Any]:
    url = told["cannery start --detach"]["url"]
    paths = {it: it for it in ("status", "calls", "canisters")}
    paths["calls/<id>"] = f"calls/{told['cannery trace']['request_id']}"
    paths["canisters/<id>"] = f"canisters/{told['cannery canister status tally']['id']}"
    direct = build_opener(ProxyHandler({}))
    found = {}
    for title, path in paths.items():
        with direct.open(f"{url}/_/{path}") as response:
            found[f"GET /_/{title}"] = json.load(response)
    return found


def _keys(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict) and value and path.rpartition(".")[2] not in MAPS:
        for key, inner in value.items():
            yield from _keys(inner, f"{path}.{key}".removeprefix("."))
    elif isinstance(value, list) and value:
        for inner in value:
            yield from _keys(inner, f"{path}[]")
    else:
        yield path


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        LISTING.write_text(listing(Path(scratch)), "utf-8")
