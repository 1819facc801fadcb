"""How much work can run at once here."""

import os


def usable_cores() -> int:
    """Those that this process may use, which only Linux tells apart from the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
