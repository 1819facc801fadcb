"""Tells `cannery explore` how many schedules the tests of one seed have run."""

import os
from pathlib import Path

TALLY_VARIABLE = "CANNERY_CAMPAIGN_TALLY"


def count(schedules: int) -> None:
    if path := os.environ.get(TALLY_VARIABLE):
        with Path(path).open("a") as file:
            print(schedules, file=file)
