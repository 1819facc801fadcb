"""`cannery simulate`: latency against load, from the consensus model alone."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cannery.cli.output import JsonOption, note, report
from cannery.errors import UsageError
from cannery_emulator.plan import MAX_NODES

if TYPE_CHECKING:
    from cannery.cli.sweep import Point, Sweep
    from cannery.faults import Fault

_MAX_NUMBER = 2**64 - 1


def _number(summary: str, least: int = 0, most: int = _MAX_NUMBER) -> Any:
    """The core has limits of its own, and names them."""

    def check(value: int) -> int:
        if not least <= value <= most:
            raise typer.BadParameter(f"It is {least} to {most:,}, not {value}.")
        return value

    return typer.Option(metavar="N", callback=check, help=summary)


def simulate(
    nodes: Annotated[int, _number("The size of the subnet.", 1, MAX_NODES)] = 13,
    kind: Annotated[
        Literal["application", "system", "fiduciary"], typer.Option(help="The kind of subnet.")
    ] = "application",
    crashed: Annotated[int, _number("How many nodes have crashed.")] = 0,
    slow: Annotated[int, _number("How many nodes are slow.")] = 0,
    slow_by: Annotated[float, typer.Option(metavar="S", help="Their delay, in seconds.")] = 1.0,
    silent: Annotated[int, _number("How many nodes never propose.")] = 0,
    two_faced: Annotated[int, _number("How many nodes propose two blocks.")] = 0,
    load: Annotated[int, _number("Other people's updates a second.", 0, 2**32 - 1)] = 0,
    load_instructions: Annotated[int, _number("Of each of theirs.")] = 1_000_000,
    instructions: Annotated[int, _number("Of each of your updates.")] = 0,
    rates: Annotated[
        list[int] | None,
        typer.Option(
            "--rate",
            metavar="N",
            help="Your updates a second. Repeat it for more. The default passes saturation.",
        ),
    ] = None,
    seconds: Annotated[int, _number("Simulated time at each rate.", 10, 86_400)] = 120,
    seed: Annotated[int, _number("Decides ranks and arrivals.")] = 0,
    svg: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw a chart there.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show latency against load for a subnet's size and faults. It needs no project."""
    from cannery.cli import chart
    from cannery.cli.sweep import Scenario
    from cannery.faults import Load

    for rate in (it for it in rates or () if not 1 <= it <= _MAX_NUMBER):
        raise UsageError(f"--rate is a number of updates a second, from 1, not {rate}.")
    counts = {"crashed": crashed, "slow": slow, "silent": silent, "two_faced": two_faced}
    faults = _node_faults(nodes, counts, slow_by)
    if load:
        faults.append(Load(load, load_instructions))
    sweep = Scenario(nodes, kind, faults, instructions, seconds, seed).sweep(rates)

    given: dict[str, Any] = {"nodes": nodes, "kind": kind, **counts, "slow_by": slow_by}
    given |= {"load": load, "load_instructions": load_instructions, "instructions": instructions}
    given |= {"seconds": seconds, "seed": seed}
    subject, verdict = _subject(given), _verdict(sweep)
    if svg:
        svg.write_text(chart.draw(sweep, subject, verdict), encoding="utf-8")
    found = {"saturation": sweep.saturation, "halted": sweep.halted}
    points = {"points": [it._asdict() for it in sweep.points]}
    text = "\n\n".join(filter(None, [subject, _table(sweep.points), verdict]))
    report(given | points | found, text, as_json=as_json)
    if svg:
        note(f"Drew {svg}.")


def _node_faults(nodes: int, counts: dict[str, int], slow_by: float) -> "list[Fault]":
    """No node gets two."""
    from cannery.faults import Crash, Silent, Slow, TwoFaced

    if (faulty := sum(counts.values())) > nodes:
        raise UsageError(f"That makes {faulty} faulty nodes, and the subnet has {nodes}.")
    Slow(0, slow_by)  # checks it, even if no node is slow
    makers: dict[str, Any] = {"crashed": Crash, "silent": Silent, "two_faced": TwoFaced}
    makers["slow"] = lambda node: Slow(node, slow_by)
    each = [makers[name] for name, count in counts.items() for _ in range(count)]
    return [make(node) for node, make in enumerate(each)]


def _subject(given: dict[str, Any]) -> str:
    phrases = {
        "crashed": "{crashed} crashed",
        "slow": "{slow} slow by {slow_by:g} s",
        "silent": "{silent} silent",
        "two_faced": "{two_faced} two-faced",
        "load": "other people's {load:,} updates a second of {load_instructions:,} instructions",
    }
    trouble = "".join(f", {phrase}" for name, phrase in phrases.items() if given[name])
    work = "Updates of {instructions:,} instructions" if given["instructions"] else "Empty updates"
    subnet = f"{given['kind'].capitalize()} subnet of {{nodes}} node{'s' * (given['nodes'] != 1)}"
    template = f"{subnet}{trouble}. {work} to one canister, {{seconds}} s a rate, seed {{seed}}."
    return template.format(**given)


def _verdict(sweep: "Sweep") -> str:
    from cannery.cli.chart import per_second

    if sweep.halted:
        return f"The subnet has halted: {sweep.halted}."
    if not any(it.achieved for it in sweep.points):
        return "No update was answered in that time. Try more --seconds."
    if any(it.achieved < 0.9 * it.offered and not it.saturated for it in sweep.points):
        return "The runs are too short to judge by, with latencies this long. Try more --seconds."
    if sweep.saturation is None:
        return "None of these rates saturates it."
    return (
        f"It saturates at about {per_second(sweep.saturation)} updates a second. Beyond that, "
        "latency grows for as long as the load lasts."
    )


def _table(points: "list[Point]") -> str:
    from cannery.cli.chart import per_second

    rows = [["OFFERED/S", "ACHIEVED/S", "BLOCKS/S", "MEDIAN", "P90", "P99", ""]] if points else []
    for point in points:
        rates = f"{point.offered:,}", per_second(point.achieved), f"{point.block_rate:.2f}"
        waits = (
            "-" if it is None else f"{it:.2f} s" for it in (point.median, point.p90, point.p99)
        )
        rows.append([*rates, *waits, "saturated" * point.saturated])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)).rstrip() for row in rows)
