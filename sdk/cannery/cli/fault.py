"""`cannery fault`: what can be made to go wrong on the running network."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cannery.cli.options import command_group, open_workspace
from cannery.cli.output import JsonOption, note, report
from cannery.errors import UsageError
from cannery.faults import Crash, Crowd, Fault, Load, Partition, Silent, Slow, Stall, TwoFaced

if TYPE_CHECKING:
    from cannery.project.faults import Faults, Plain

app = command_group("Break the running network on purpose, and heal it.")

Kind = Literal["crash", "slow", "silent", "two-faced", "partition", "stall", "load", "crowd"]
NodesArgument = Annotated[
    list[int], typer.Argument(metavar="NODE", help="Nodes of the subnet, numbered from 0.")
]
ToArgument = Annotated[
    str, typer.Argument(metavar="TO", help="The subnet that the stream goes to.")
]
CountArgument = Annotated[int, typer.Argument(metavar="CANISTERS", help="How many.")]
SubnetOption = Annotated[
    str, typer.Option("--subnet", metavar="SUBNET", help="Its name, or its place from 0.")
]
FilterOption = Annotated[
    str | None,
    typer.Option("--subnet", metavar="SUBNET", help="A name or a place. The default is all."),
]


@app.command()
def crash(nodes: NodesArgument, subnet: SubnetOption = "0", as_json: JsonOption = False) -> None:
    """Crash nodes: they send and receive nothing."""
    _inject(map(Crash, nodes), subnet, as_json=as_json)


@app.command()
def slow(
    nodes: NodesArgument,
    seconds: Annotated[float, typer.Option(metavar="S", help="The delay, up to 300.")] = 1.0,
    subnet: SubnetOption = "0",
    as_json: JsonOption = False,
) -> None:
    """Delay every message to and from nodes."""
    _inject((Slow(it, seconds) for it in nodes), subnet, as_json=as_json)


@app.command()
def silent(nodes: NodesArgument, subnet: SubnetOption = "0", as_json: JsonOption = False) -> None:
    """Keep nodes from proposing blocks."""
    _inject(map(Silent, nodes), subnet, as_json=as_json)


@app.command()
def two_faced(
    nodes: NodesArgument, subnet: SubnetOption = "0", as_json: JsonOption = False
) -> None:
    """Have nodes propose two blocks at once."""
    _inject(map(TwoFaced, nodes), subnet, as_json=as_json)


@app.command()
def partition(
    nodes: NodesArgument, subnet: SubnetOption = "0", as_json: JsonOption = False
) -> None:
    """Let nodes hear each other, and not the rest."""
    _inject([Partition(nodes)], subnet, as_json=as_json)


@app.command()
def load(
    rate: Annotated[int, typer.Argument(metavar="RATE", help="Updates a second.")],
    instructions: Annotated[int, typer.Option(metavar="N", help="Of each update.")] = 1_000_000,
    size: Annotated[int, typer.Option("--bytes", metavar="N", help="Of each update.")] = 300,
    subnet: SubnetOption = "0",
    as_json: JsonOption = False,
) -> None:
    """Add other people's updates, which take room in blocks and time to execute."""
    _inject([Load(rate, instructions, size)], subnet, as_json=as_json)


@app.command()
def crowd(count: CountArgument, subnet: SubnetOption = "0", as_json: JsonOption = False) -> None:
    """Add other people's canisters, each of which wants a core in every round."""
    _inject([Crowd(count)], subnet, as_json=as_json)


@app.command()
def diverge(
    replica: Annotated[int, typer.Argument(metavar="REPLICA", help="Numbered from 0.")],
    subnet: SubnetOption = "0",
    as_json: JsonOption = False,
) -> None:
    """Spoil a replica's state, so that the others outvote it and it is replaced."""
    network = _network()
    network.diverge(place := network.place(subnet), replica)
    spoilt = f"replica {replica} of subnet {network.labels[place]}"
    text = f"Spoilt {spoilt}. `cannery status` shows when it has been replaced."
    report({"subnet": place, "replica": replica}, text, as_json=as_json)


@app.command()
def stall(to: ToArgument, subnet: SubnetOption = "0", as_json: JsonOption = False) -> None:
    """Hold up the stream from --subnet to another. Nothing in it is lost."""
    _inject([Stall(to)], subnet, as_json=as_json)


@app.command("list")
def list_faults(subnet: FilterOption = None, as_json: JsonOption = False) -> None:
    """List the faults that have not been healed."""
    network = _network()
    faults = [it for it, _ in network.present(subnet)]
    lines = _lines(network, faults) or ["There are no faults."]
    _report(network, {"faults": faults}, lines, subnet, as_json=as_json)


@app.command()
def heal(
    kind: Annotated[
        Kind | None, typer.Argument(metavar="KIND", help="Such as crash. The default is all.")
    ] = None,
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="NODE", help="For a stall, where it goes. The default is all."),
    ] = None,
    subnet: FilterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Heal the faults that match, or with nothing named, all."""
    network = _network()
    chosen = [it for it in network.present(subnet) if kind in (None, it[0]["kind"])]
    if targets:
        wanted = {str(network.place(it)) if kind == "stall" else it for it in targets}
        chosen = [it for it in chosen if wanted & _targets(it[0])]
        for missing in sorted(wanted.difference(*(_targets(it) for it, _ in chosen))):
            raise UsageError(f"There is no fault `{kind} {missing}`. See `cannery fault list`.")
    for fault, encoded in chosen:
        network.heal(fault["subnet"], encoded)

    healed, after = [it for it, _ in chosen], network.again()
    lines = [f"Healed: {it}" for it in _lines(network, healed)] or ["There was nothing to heal."]
    for label, old, new in zip(network.labels, network.subnets, after.subnets, strict=True):
        if old["halted"] and not new["halted"]:
            lines.append(f"Subnet {label} has resumed.")
    _report(after, {"healed": healed}, lines, subnet, as_json=as_json)


def _targets(fault: "Plain") -> set[str]:
    from cannery.project.faults import nodes_of

    return set(map(str, [fault["to"]] if "to" in fault else nodes_of(fault)))


def _network() -> "Faults":
    from cannery.project.faults import Faults

    return Faults(open_workspace().network_dir)


def _inject(faults: Iterable[Fault], subnet: str, *, as_json: bool) -> None:
    checked, network = list(faults), _network()
    injected = network.inject(place := network.place(subnet), checked)
    after = network.again()
    _report(after, {"injected": injected}, _lines(after, injected), subnet, as_json=as_json)

    kind, advice = injected[0]["kind"], "It shows on a network started with `--timing mainnet`."
    if after.timing != "instant" or kind in ("stall", "crowd"):
        return
    if kind in ("slow", "load"):
        note(f"This has no effect under instant timing. {advice}")
    elif not after.subnets[place]["halted"]:
        note(f"This only slows the subnet, which has no effect under instant timing. {advice}")


def _lines(network: "Faults", faults: "list[Plain]") -> list[str]:
    from cannery.project.faults import describe

    labels = network.labels
    return [f"subnet {labels[it['subnet']]}: {describe(it, labels)}" for it in faults]


def _report(
    network: "Faults", data: dict[str, Any], lines: list[str], subnet: str | None, *, as_json: bool
) -> None:
    """Ends with the halts of that subnet, or of all."""
    halted = [
        {"subnet": place, "reason": it["halted"]}
        for place, it in enumerate(network.subnets)
        if it["halted"] and (subnet is None or place == network.place(subnet))
    ]
    text = "\n".join([*lines, *(it["reason"] for it in halted)])
    report(data | {"halted": halted}, text, as_json=as_json)
