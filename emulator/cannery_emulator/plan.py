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


class HouseRules(NamedTuple):
    """For a network that strangers share. Like its subnets, they are fixed when it is made."""

    operator: str
    canister_bytes: int


class Plan(NamedTuple):
    subnets: tuple[SubnetPlan, ...] = (SubnetPlan(),)
    profile: str = DEFAULT_PROFILE
    timing: str = "instant"
    replicas: int = 1
    outcall_requests: int = 2
    queries: QueryPlan = QueryPlan()
    house_rules: HouseRules | None = None
    outcall_hosts: tuple[str, ...] | None = None
    """`None` stands for any."""

    @classmethod
    def from_json(cls, text: str) -> "Plan":
        flat = cls(*json.loads(text))
        return flat._replace(
            subnets=tuple(SubnetPlan(*it) for it in flat.subnets),
            queries=QueryPlan(*flat.queries),
            house_rules=flat.house_rules and HouseRules(*flat.house_rules),
            outcall_hosts=None if flat.outcall_hosts is None else tuple(flat.outcall_hosts),
        )

    def genesis(
        self, *, seed: str, time_ns: int, backtraces: bool = True, cycles_ledger: bool = True
    ) -> str:
        """In the form that the core reads."""
        fields = {"profile": self.profile, "subnets": [it._asdict() for it in self.subnets]}
        options: dict[str, object] = {"backtraces": backtraces, "cycles_ledger": cycles_ledger}
        if self.house_rules:  # The ledger's stand-in would mint for anyone.
            options |= {"house_rules": self.house_rules._asdict(), "cycles_ledger": False}
        return json.dumps({**fields, **options, "seed": seed, "time": time_ns})
