"""What a project asks of its local network, and where a network falls short of that."""

from pathlib import Path
from typing import Any, NamedTuple

from cannery.project.subnets import outline
from cannery_emulator import control
from cannery_emulator.plan import Plan, QueryPlan, SubnetPlan


class Wishes(NamedTuple):
    """`None` is the default for a new network, and content with whatever an old one has."""

    subnets: tuple[SubnetPlan, ...] | None = None
    profile: str | None = None
    timing: str | None = None
    replicas: int | None = None
    port: int | None = None
    outcall_requests: int | None = None
    queries: QueryPlan | None = None

    def plan(self) -> Plan:
        wished = self._replace(port=None)._asdict()
        return Plan(**{key: it for key, it in wished.items() if it is not None})

    def port_for(self, network_dir: Path) -> int:
        return control.last_port(network_dir) if self.port is None else self.port

    def needs_reset(self, status: dict[str, Any]) -> list[str]:
        """A message for each wish that only a new network can meet. `status` is `control`'s."""
        if not (found := status["subnets"]):
            return []
        subnets = tuple(SubnetPlan(it["name"], it["kind"], it["nodes"]) for it in found)
        differences = []
        if self.subnets and self.subnets != subnets:
            differences.append(("subnets", outline(self.subnets), outline(subnets)))
        if self.profile and self.profile != found[0]["profile"]:
            differences.append(("profile", self.profile, found[0]["profile"]))
        return [
            f"The project asks for the {what} {wanted}, but the network was made with {actual}. "
            "`cannery reset` makes a new one, and keeps this one as a checkpoint."
            for what, wanted, actual in differences
        ]

    def needs_restart(self, status: dict[str, Any]) -> str | None:
        """A sentence on how the network runs, if that is not as wished."""
        if not status["subnets"]:
            return None
        timing, replicas = status["timing"], len(status["subnets"][0]["replicas"])
        differences = []
        if self.timing not in (None, timing):
            differences.append(f"{timing} timing, not {self.timing}")
        if self.replicas not in (None, replicas):
            differences.append(f"{replicas} replica{'s' * (replicas != 1)}, not {self.replicas}")
        return f"The network is running with {', and '.join(differences)}." if differences else None
