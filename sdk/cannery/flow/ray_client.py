"""This process's one connection to Ray, which its runtimes share."""

import logging
import os
import re
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from cannery.errors import CanneryError, UsageError
from cannery.flow.ray_settings import QUIET
from cannery_emulator.values import describe

_ADDRESS = re.compile(r"ray://(\[[0-9a-fA-F:]+\]|[\w.-]+):[0-9]{1,5}")
# Ray would try for half a minute before it said that nothing answers.
_IMPATIENT = {
    "RAY_CLIENT_INITIAL_CONNECTION_TIMEOUT_S": "2",
    "RAY_CLIENT_MAX_CONNECTION_TIMEOUT_S": "3",
}

_lock = threading.Lock()
_users: list[str] = []


def connect(address: str) -> Any:
    """Returns the module `ray`. Each call wants one of `disconnect`."""
    if not (isinstance(address, str) and _ADDRESS.fullmatch(address)):
        raise UsageError(f"A cluster's address is ray://HOST:PORT, not {describe(address)}.")
    ray = _import()
    with _lock:
        if _users[:1] != [address]:
            if _users or ray.is_initialized():
                raise UsageError("This process is connected to another Ray cluster. Close that.")
            # On the main thread, Ray would take over SIGTERM and never give it back.
            with ThreadPoolExecutor(1) as elsewhere, warnings.catch_warnings(action="ignore"):
                options = {"logging_level": logging.ERROR, "log_to_driver": False}
                if error := elsewhere.submit(ray.init, address, **options).exception():
                    raise CanneryError(f"Cannot connect to {address}: {error}")
        _users.append(address)
    return ray


def disconnect() -> None:
    with _lock:
        _users.pop()
        if not _users:
            _import().shutdown()


def preferring(node: str | None) -> object:
    """How a task is to be placed. If the node is gone, Ray chooses another."""
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    return NodeAffinitySchedulingStrategy(node, soft=True) if node else "DEFAULT"


@contextmanager
def explained() -> Iterator[None]:
    from ray.exceptions import RayError

    try:
        yield
    except (RayError, ConnectionError) as error:
        raise CanneryError(f"Ray failed: {error}") from None


def _import() -> Any:
    for name, value in (QUIET | _IMPATIENT).items():
        os.environ.setdefault(name, value)
    try:
        import ray
    except ImportError:
        raise UsageError("A cluster needs Ray. Install it: pip install 'cannery[ray]'") from None
    logging.getLogger("ray.util.client.logsclient").disabled = True
    return ray
