"""The query cache and pool of a network in this process: their sizes, and how they have fared."""

from dataclasses import dataclass

from cannery.errors import UsageError
from cannery_emulator.plan import MAX_QUERY_CACHE_MIB, MAX_QUERY_WORKERS, QueryPlan
from cannery_emulator.values import describe, is_whole


@dataclass(frozen=True)
class QueryStats:
    """Over a network and its forks, which share their cache."""

    __module__ = "cannery"

    hits: int
    """Queries that were answered with no Wasm run."""
    misses: int
    entries: int
    bytes: int
    fanned_out: int
    """Calls of composite queries that ran on another thread."""


def plan(cache_mib: int, workers: int) -> QueryPlan:
    if not is_whole(cache_mib, 0, MAX_QUERY_CACHE_MIB):
        given = describe(cache_mib)
        raise UsageError(f"`query_cache_mib` is 0 to {MAX_QUERY_CACHE_MIB}, not {given}.")
    if not is_whole(workers, 1, MAX_QUERY_WORKERS):
        raise UsageError(f"`query_workers` is 1 to {MAX_QUERY_WORKERS}, not {describe(workers)}.")
    # Callers wait on their own threads, so no worker need be reserved for them.
    return QueryPlan(cache_mib, workers, "none")
