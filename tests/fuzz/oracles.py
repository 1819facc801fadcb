"""What no input may bring about."""

import re
import resource
from contextlib import contextmanager
from pathlib import Path

PANIC = "Cannery hit a bug of its own"
_HEADROOM_BYTES = 4 << 30


@contextmanager
def capped_memory():
    """An allocation without bound then fails, and does not take the machine with it."""
    before, status = resource.getrlimit(resource.RLIMIT_DATA), Path("/proc/self/status")
    if status.exists() and before[0] == resource.RLIM_INFINITY:
        used = int(re.search(r"VmData:\s*(\d+)", status.read_text())[1]) << 10
        resource.setrlimit(resource.RLIMIT_DATA, (used + _HEADROOM_BYTES, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def gist(message):
    """Its first few plain words, by which outcomes are counted."""
    return " ".join(re.findall(r"(?<![\w/-])[A-Za-z_]{2,}(?![\w/-])", message[:400])[:7])
