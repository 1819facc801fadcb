"""`/_/metrics`, in Prometheus's text format."""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse

from cannery_emulator.cluster import Cluster
from cannery_emulator.errors import CanneryError
from cannery_emulator.names import names_by_id
from cannery_emulator.values import Principal

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

# A name that ends in `_total` is a counter, and any other a gauge.
_HELP = {
    "paused": "Whether the network is paused.",
    "subnet_info": "What a subnet is. Always 1.",
    "subnet_nodes": "The nodes of a subnet.",
    "subnet_height": "The height of a subnet's last block.",
    "subnet_time_seconds": "The time of a subnet's last block, as its canisters saw it.",
    "subnet_halted": "Whether faults have halted a subnet.",
    "subnet_faults": "Faults that are injected and not healed.",
    "subnet_canisters": "The canisters on a subnet.",
    "subnet_memory_bytes": "The memory that a subnet's canisters use.",
    "blocks_total": "Blocks executed.",
    "calls_total": "Calls made.",
    "replies_total": "Calls that were replied to.",
    "rejects_total": "Calls that were rejected.",
    "executions_total": "Runs of a canister's code.",
    "traps_total": "Runs that trapped.",
    "instructions_total": "Instructions executed.",
    "queries_total": "Queries answered.",
    "query_cache_hits_total": "Queries that were answered with no Wasm run.",
    "query_cache_misses_total": "Queries that ran Wasm.",
    "query_cache_entries": "The answers in the query cache.",
    "query_cache_bytes": "The size of the query cache.",
    "query_calls_fanned_out_total": "Calls of composite queries that ran on another thread.",
    "queries_waiting": "Queries that are waiting for a thread.",
    "fees_cycles_total": "Cycles that canisters paid, by the kind of fee.",
    "replica_restarts_total": "Times that a process of the subnet was started again.",
    "canister_balance_cycles": "The balance of a canister that the project has named.",
    "canister_memory_bytes": "The memory of a canister that the project has named.",
}
_COUNTED = "blocks", "calls", "replies", "rejects", "executions", "traps", "instructions"
_OF_QUERIES = {
    "query_cache_hits_total": "hits",
    "query_cache_misses_total": "misses",
    "query_cache_entries": "entries",
    "query_cache_bytes": "bytes",
    "query_calls_fanned_out_total": "fanned_out",
    "queries_waiting": "waiting",
}

_Sample = tuple[str, dict[str, str], float]


def add_routes(app: FastAPI, cluster: Cluster, state_dir: Path) -> None:
    @app.get("/_/metrics")
    async def scrape() -> Response:
        try:
            samples = await _gather(cluster, state_dir)
        except CanneryError as error:
            return PlainTextResponse(str(error), 503)
        return Response("".join(_lines(samples)), media_type=_CONTENT_TYPE)


async def _gather(cluster: Cluster, state_dir: Path) -> list[_Sample]:
    subnets = await cluster.describe() or []
    totals = await asyncio.gather(*(cluster.inspect(it, "totals") for it in range(len(subnets))))
    if not subnets or not all(totals):
        raise CanneryError("A subnet's process is being started again.")
    labels = [{"subnet": it["name"] or str(place)} for place, it in enumerate(subnets)]
    samples: list[_Sample] = [("paused", {}, int(cluster.standing()["is_paused"]))]
    for parts in zip(labels, subnets, totals, strict=True):
        samples += _of_subnet(*parts)
    for canister, name in (await names_by_id(state_dir, cluster)).items():
        place = cluster.route(bytes(Principal(canister)))
        if found := await cluster.inspect(place, {"canister": canister}):
            own = labels[place] | {"canister": canister, "name": name}
            samples.append(("canister_balance_cycles", own, int(found["balance"])))
            samples.append(("canister_memory_bytes", own, found["memory_bytes"]))
    return samples


def _of_subnet(labels: dict[str, str], subnet: Any, totals: Any) -> Iterator[_Sample]:
    yield "subnet_info", labels | {key: subnet[key] for key in ("id", "kind", "profile")}, 1
    yield "subnet_nodes", labels, subnet["nodes"]
    yield "subnet_height", labels, subnet["height"]
    yield "subnet_time_seconds", labels, subnet["time_ns"] / 10**9
    yield "subnet_halted", labels, int(bool(subnet["halted"]))
    yield "subnet_faults", labels, len(subnet["faults"])
    yield "subnet_canisters", labels, totals["canisters"]
    yield "subnet_memory_bytes", labels, totals["memory_bytes"]
    yield from ((f"{key}_total", labels, totals[key]) for key in _COUNTED)
    yield "queries_total", labels, subnet["queries"]  # of all its replicas
    yield from ((name, labels, subnet["query_stats"][key]) for name, key in _OF_QUERIES.items())
    yield "replica_restarts_total", labels, subnet["restarts"]
    for kind, cycles in totals["fees"].items():
        yield "fees_cycles_total", labels | {"kind": kind}, int(cycles)


def _lines(samples: list[_Sample]) -> Iterator[str]:
    for name, text in _HELP.items():
        yield f"# HELP cannery_{name} {text}\n"
        yield f"# TYPE cannery_{name} {'counter' if name.endswith('_total') else 'gauge'}\n"
        for labels, value in (it[1:] for it in samples if it[0] == name):
            pairs = ",".join(f'{key}="{it.translate(_ESCAPES)}"' for key, it in labels.items())
            yield f"cannery_{name}{pairs and f'{{{pairs}}}'} {value}\n"
