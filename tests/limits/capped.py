"""Offers the inputs in `excesses.py`, each in a process of its own whose memory is capped.

It reads a name and a folder from each line of stdin, and answers with a line of JSON. Each process
is a fork of this one, so Cannery is imported only once.
"""

import json
import os
import resource
import sys
import traceback

from cannery import CanneryError

DATA_BYTES = 3 << 29
"""Room for the gibibyte of stack that Candid's parser reserves, and hardly touches."""
PEAK_MIB = 300
"""What a process may really hold, with the interpreter and the input itself."""
_CPU_SECONDS = 60


def cap(pid):
    """A limit that has been lost then fails its test, and does not stall the machine."""
    resource.prlimit(pid, resource.RLIMIT_DATA, (DATA_BYTES, DATA_BYTES))
    resource.prlimit(pid, resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS))
    resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))


def _outcome(offer):
    try:
        offer()
    except CanneryError as error:
        return f"{type(error).__name__}: {error}"
    except BaseException:  # noqa: BLE001 (the test shows it)
        return f"Not a refusal: {traceback.format_exc(limit=-3)}"
    return "It was accepted."


def _in_a_fork(offer, folder):
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        os.dup2(2, 1)
        os.chdir(folder)
        cap(0)
        os.write(writing, _outcome(offer).encode())
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        outcome = pipe.read()
    _, status, usage = os.wait4(pid, 0)
    return outcome or f"It died of {os.waitstatus_to_exitcode(status)}.", usage.ru_maxrss >> 10


if __name__ == "__main__":
    from limits.excesses import EXCESSES

    for name, folder in map(json.loads, sys.stdin):
        print(json.dumps(_in_a_fork(EXCESSES[name][0], folder)), flush=True)
