"""What a network is to be: its subnets, which are fixed when it is made, and how it runs."""

import json
from typing import NamedTuple

DEFAULT_PROFILE = "2026-08"
TIMINGS = "instant", "mainnet"
KINDS = "application", "system", "fiduciary"
MAX_NODES = 100
MAX_REPLICAS = 13
SHARDINGS = "soft", "hard", "none"
MAX_QUERY_WORKERS = 64
MAX_QUERY_CACHE_MIB = 65_536


class SubnetPlan(NamedTuple):
    name: str | None = None
    kind: str = "application"
    nodes: int = 13


class QueryPlan(NamedTuple):
    """The cache and the threads are those of a node on mainnet."""

    cache_mib: int = 200
    workers: int = 4
    sharding: str = "soft"

    def to_json(self) -> str:
        return json.dumps(self._asdict())


class Plan(NamedTuple):
    subnets: tuple[SubnetPlan, ...] = (SubnetPlan(),)
    profile: str = DEFAULT_PROFILE
    timing: str = "instant"
    replicas: int = 1
    outcall_requests: int = 2
    queries: QueryPlan = QueryPlan()

    @classmethod
    def from_json(cls, text: str) -> "Plan":
        subnets, *rest, queries = json.loads(text)
        return cls(tuple(SubnetPlan(*it) for it in subnets), *rest)._replace(
            queries=QueryPlan(*queries)
        )

    def genesis(
        self, *, seed: str, time_ns: int, backtraces: bool = True, cycles_ledger: bool = True
    ) -> str:
        """In the form that the core reads."""
        fields = {"profile": self.profile, "subnets": [it._asdict() for it in self.subnets]}
        options = {"backtraces": backtraces, "cycles_ledger": cycles_ledger}
        return json.dumps({**fields, **options, "seed": seed, "time": time_ns})
