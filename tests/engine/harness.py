"""Ways to run one piece of Wasm and see what it cost or how it failed."""

from contextlib import contextmanager, suppress

import pytest

from cannery import Reject
from support.wat import canister, update

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
PAGE, REGION = 4 * KIB, 64 * KIB

ENTRY, CALL = 1, 5
READ, WRITE = 80_000, 160_000
"""What the default profile charges for a region that the message has not touched yet."""


def finish(net, handle, method="run", arg=b""):
    """An update, answered. One that never replies is rejected, but is counted all the same."""
    call = net.submit(handle, method, arg)
    with suppress(Reject):
        call.result()
    return call


def run(net, body, *fields, arg=b"", settings=None, **options):
    """Deploys a canister whose one update is `body`, and calls it."""
    handle = net.deploy(canister(update("run", body), *fields, **options), settings=settings)
    return finish(net, handle, arg=arg)


@contextmanager
def rejected(error_code, text=""):
    with pytest.raises(Reject) as caught:
        yield caught
    assert caught.value.error_code == error_code, caught.value.message
    assert text in caught.value.message
