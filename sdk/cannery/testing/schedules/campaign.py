"""What `explore` does differently when it is one seed's part of `cannery explore`."""

import os
from dataclasses import replace
from pathlib import Path

from cannery.testing.schedules.walk import Bounds

TALLY_VARIABLE = "CANNERY_CAMPAIGN_TALLY"


def own_share(bounds: Bounds) -> Bounds:
    """The full search is the same for every seed, so seed 0 makes it and the others only sample."""
    return replace(bounds, budget=1) if TALLY_VARIABLE in os.environ and bounds.seed else bounds


def count(schedules: int) -> None:
    if path := os.environ.get(TALLY_VARIABLE):
        with Path(path).open("a") as file:
            print(schedules, file=file)
