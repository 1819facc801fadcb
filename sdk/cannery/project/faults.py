"""The faults of a project's running network, in the terms that commands report them in."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cannery.errors import UsageError
from cannery.faults import Fault
from cannery.project.subnets import find_subnet, labels
from cannery_emulator import control

Plain = dict[str, Any]
"""A fault's `kind` as its command is called, the place of its `subnet`, and its own figures."""

_SENTENCES = {
    "crash": "node {node} has crashed",
    "slow": "node {node} is slow by {seconds:g} s",
    "silent": "node {node} is silent",
    "two-faced": "node {node} is two-faced",
    "partition": "cut off from the rest: {side}",
    "stall": "the stream to subnet {target} is stalled",
    "load": "other people send {updates_per_second:,} updates a second, of {instructions:,} "
    "instructions and {bytes:,} bytes",
    "crowd": "{canisters:,} of other people's canisters want a core",
}


def plain(encoded: dict[str, Any], subnet: int) -> Plain:
    """From the form that the core has."""
    ((key, details),) = encoded.items()
    fault = {"subnet": subnet, "kind": key.replace("_", "-"), **details}
    if delay := fault.pop("delay", None):
        fault["seconds"] = delay["secs"] + delay["nanos"] / 10**9
    return fault


def describe(fault: Plain, subnets: Sequence[str]) -> str:
    side = ", ".join(f"node {it}" for it in fault.get("nodes", ()))
    return _SENTENCES[fault["kind"]].format(**fault, side=side, target=subnets[fault.get("to", 0)])


class Faults:
    """The network as it is when this is made. It is never started: its faults end when it stops."""

    def __init__(self, network_dir: Path) -> None:
        control.find(network_dir)  # waits for one that is starting
        status = control.running_status(network_dir)
        self._folder = network_dir
        self.timing: str = status["timing"]
        self.subnets: list[dict[str, Any]] = status["subnets"]
        self.labels = labels(it["name"] for it in self.subnets)

    def again(self) -> "Faults":
        return Faults(self._folder)

    def place(self, subnet: str) -> int:
        return find_subnet(subnet, [it["name"] for it in self.subnets])

    def present(self, subnet: str | None) -> list[tuple[Plain, object]]:
        """Those of one subnet or of all, each with the core's form of it."""
        places = range(len(self.subnets)) if subnet is None else [self.place(subnet)]
        return [(plain(it, at), it) for at in places for it in self.subnets[at]["faults"]]

    def inject(self, subnet: int, faults: Sequence[Fault]) -> list[Plain]:
        """A node that the subnet lacks is found before any fault is injected."""
        encoded = [it._encode(lambda to: self.place(str(to))) for it in dict.fromkeys(faults)]
        injected = [plain(it, subnet) for it in encoded]
        count = self.subnets[subnet]["nodes"]
        for node in (node for it in injected for node in nodes_of(it) if node >= count):
            raise UsageError(
                f"Subnet {self.labels[subnet]} has no node {node}. Its nodes are 0 to {count - 1}."
            )
        for it in encoded:
            control.order(self._folder, "inject", subnet=subnet, fault=it)
        return injected

    def heal(self, subnet: int, encoded: object) -> None:
        control.order(self._folder, "heal", subnet=subnet, fault=encoded)

    def diverge(self, subnet: int, replica: int) -> None:
        control.order(self._folder, "diverge", subnet=subnet, replica=replica)


def nodes_of(fault: Plain) -> list[int]:
    return [fault["node"]] if "node" in fault else list(fault.get("nodes", ()))
