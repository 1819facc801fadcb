"""Subnets as files and commands name them: by name, or by place, from 0."""

from collections.abc import Iterable, Sequence

from cannery.errors import UsageError, suggest
from cannery_emulator.plan import SubnetPlan


def labels(names: Iterable[str | None]) -> list[str]:
    """What messages call each subnet."""
    return [name or str(place) for place, name in enumerate(names)]


def find_subnet(wanted: str, names: Sequence[str | None]) -> int:
    for place, name in enumerate(names):
        if wanted in (name, str(place)):
            return place
    raise UsageError(f"There is no subnet {wanted!r}. {suggest(wanted, labels(names))}")


def shape(kind: str, nodes: int) -> str:
    return f"{kind}, {nodes} node{'s' * (nodes != 1)}"


def outline(subnets: Sequence[SubnetPlan]) -> str:
    named = zip(labels(it.name for it in subnets), subnets, strict=True)
    return ", ".join(f"{label} ({shape(it.kind, it.nodes)})" for label, it in named)
