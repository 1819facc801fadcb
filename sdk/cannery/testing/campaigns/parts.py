"""Splits a campaign by seed, and gathers what its parts found."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from cannery.flow.hosts import Host, from_json, to_json
from cannery.flow.runtime import Progress, Runtime
from cannery.flow.values import Value

_MOST_PARTS = 256


class Results(NamedTuple):
    by_seed: list[Any]
    parts: int
    remembered: int


def run_parts(
    runtime: Runtime, host: Host, inputs: tuple[Value, object], seeds: range, progress: Progress
) -> Results:
    """`host` takes the files, the test as JSON and a part's seeds, and gives a list as JSON."""
    files, test = inputs[0], to_json(inputs[1])
    thunks = [host.apply(files, test, to_json(part)) for part in _split(seeds)]
    job = runtime._run(thunks, [host], progress)
    by_seed = [result for part in job.value for result in from_json(part)]
    return Results(by_seed, len(thunks), max(0, len(thunks) - job.ran))


def seeds_of(part: Value) -> range:
    return range(*from_json(part))


def _split(seeds: range) -> Iterator[tuple[int, int]]:
    """At multiples of a power of two, so that campaigns of a like size have parts in common."""
    size = 1 << ((len(seeds) - 1) // _MOST_PARTS).bit_length()
    for start in range(seeds.start - seeds.start % size, seeds.stop, size):
        yield max(start, seeds.start), min(start + size, seeds.stop)
