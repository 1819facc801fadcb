"""Finds, starts and stops the served network of a state folder. `cannery call` imports this."""

import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from cannery_emulator.errors import CanneryError

DEFAULT_PORT = 8000

# The supervisor holds a lock on this file and describes itself in it. The lock dies with the
# process, so a file left by a crash, or a pid that has been reused, misleads nobody.
_SUPERVISOR = "supervisor.json"
_PORT = "port"
_LOG = "network.log"
_SECONDS_TO_STOP = 30
_POLL_SECONDS = 0.01


class Running(NamedTuple):
    url: str
    pid: int


def find(state_dir: Path) -> Running | None:
    """The network that is running from `state_dir`. If one is starting, this waits for it."""
    while (text := _held_text(state_dir)) is not None:
        with suppress(ValueError):
            found = json.loads(text)
            if "url" in found:
                return Running(found["url"], found["pid"])
        time.sleep(_POLL_SECONDS)
    return None


def last_port(state_dir: Path) -> int:
    """The port that the network was last asked to use."""
    try:
        return int((state_dir / _PORT).read_text())
    except (OSError, ValueError):
        return DEFAULT_PORT


def start(state_dir: Path, port: int) -> Running:
    """Starts the network in the background, and returns once it answers."""
    import subprocess

    state_dir.mkdir(parents=True, exist_ok=True)
    reading, writing = os.pipe()
    command = [sys.executable, "-P", "-m", "cannery_emulator.supervisor"]
    with (state_dir / _LOG).open("ab") as log:
        process = subprocess.Popen(
            [*command, str(state_dir.resolve()), str(port), str(writing)],
            cwd=state_dir,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[writing],
            start_new_session=True,
        )
    os.close(writing)
    with os.fdopen(reading) as report:
        outcome = json.loads(report.read() or "{}")
    if "url" in outcome:
        process.returncode = 0  # It is meant to outlive this object, so that is no leak to warn of.
        return Running(outcome["url"], process.pid)
    process.wait()
    if rival := find(state_dir):
        return rival
    raise CanneryError(outcome.get("error", f"The network did not start. See {state_dir / _LOG}."))


def stop(state_dir: Path) -> bool:
    """Returns once the network has stopped, and says whether it was running."""
    text = _held_text(state_dir)
    while text == "":
        text = _held_text(state_dir)
    if text is None:
        return False
    pid = json.loads(text)["pid"]
    deadline = time.monotonic() + _SECONDS_TO_STOP
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
        while _held_text(state_dir) is not None:
            if time.monotonic() > deadline:
                os.kill(pid, signal.SIGKILL)
            time.sleep(_POLL_SECONDS)
    return True


@contextmanager
def claim(state_dir: Path) -> Iterator[Callable[[str, int], Running]]:
    """Makes this process the folder's supervisor. It gets a function to announce its address."""
    state_dir.mkdir(parents=True, exist_ok=True)
    with (state_dir / _SUPERVISOR).open("a+", buffering=1) as file:
        file.seek(0)  # a lock runs from here to the end
        try:
            os.lockf(file.fileno(), os.F_TLOCK, 0)
        except (BlockingIOError, PermissionError):
            raise CanneryError(f"A network is running from {state_dir} already.") from None

        def describe(**facts: str) -> None:
            file.truncate(0)
            print(json.dumps({"pid": os.getpid(), **facts}), file=file)

        def announce(url: str, port: int) -> Running:
            (state_dir / _PORT).write_text(f"{port}\n")
            describe(url=url)
            return Running(url, os.getpid())

        describe()
        try:
            yield announce
        finally:
            file.truncate(0)


def _held_text(state_dir: Path) -> str | None:
    """What the supervisor has written, or `None` if there is no supervisor."""
    try:
        with (state_dir / _SUPERVISOR).open("r+") as file:
            try:
                os.lockf(file.fileno(), os.F_TEST, 0)
            except (BlockingIOError, PermissionError):
                return file.read()
    except FileNotFoundError:
        pass
    return None
