"""What a new subnet begins with, in the form that the core reads."""

import json

DEFAULT_PROFILE = "2026-08"


def genesis(
    *,
    seed: str,
    time_ns: int,
    profile: str = DEFAULT_PROFILE,
    kind: str = "application",
    nodes: int = 13,
    backtraces: bool = True,
) -> str:
    fields = {"profile": profile, "kind": kind, "nodes": nodes, "backtraces": backtraces}
    return json.dumps({**fields, "seed": seed, "time": time_ns})
