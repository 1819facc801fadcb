"""The small canister that tests of the command line and of the served network deploy."""

import time
from pathlib import Path

from cannery_emulator import _native

_SOURCE = Path(__file__).with_suffix(".wat")


def tally(version=1, *, init="() ->", upgrade_traps=False, candid="public", padding=0):
    """A `nat64` that it is installed or upgraded with is added to its total."""
    text = _SOURCE.read_text()
    if candid is None:
        text = text.replace("icp:VISIBILITY candid:service", "unused")
    words = {
        "VERSION": version,
        "INIT": init,
        "POST_UPGRADE": "unreachable" if upgrade_traps else "",
        "VISIBILITY": candid,
        "PADDING": "x" * padding,
    }
    for word, value in words.items():
        text = text.replace(word, str(value))
    return _native.assemble_wat(text, _SOURCE)


def eventually(look, seconds=120):
    """The first true value that `look` returns."""
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return seen
