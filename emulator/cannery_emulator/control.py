"""Finds, starts and stops the served network of a state folder. `cannery call` imports this."""

import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from cannery_emulator.errors import CanneryError, Halted, UsageError

if TYPE_CHECKING:
    from socket import socket

    from cannery_emulator.plan import Plan

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8000

# The supervisor holds a lock on this file and describes itself in it. The lock dies with the
# process, so a file left by a crash, or a pid that has been reused, misleads nobody.
_SUPERVISOR = "supervisor.json"
_PORT = "port"
_LOG = "network.log"
_SECONDS_TO_STOP = 30
_SECONDS_TO_ANSWER = 10
_POLL_SECONDS = 0.01


class Running(NamedTuple):
    url: str
    pid: int


def find(state_dir: Path) -> Running | None:
    """The network that is running from `state_dir`. If one is starting, this waits for it."""
    while found := _supervisor(state_dir):
        if "url" in found:
            return Running(found["url"], found["pid"])
        time.sleep(_POLL_SECONDS)
    return None


def exists(state_dir: Path) -> bool:
    """Whether `state_dir` holds a network, or one that a crash kept from moving in."""
    return (state_dir / "current").exists() or (state_dir / ".cannery-incoming").exists()


def status(state_dir: Path) -> dict[str, Any]:
    """The `state` of the network, and what its supervisor and its subnets say of themselves."""
    found = _supervisor(state_dir)
    known = {key: (found or {}).get(key) for key in ("url", "pid")}
    answer = ask(url) if (url := known["url"]) else _no_answer("starting" if found else "stopped")
    return {"state": answer["state"], **known, **answer}


def running_status(state_dir: Path) -> dict[str, Any]:
    """`status`, for what cannot be done unless the network answers."""
    found = status(state_dir)
    if found["state"] == "stopped":
        raise _not_running()
    if found["state"] != "running":
        raise CanneryError(f"The network is {found['state']}. Try again in a moment.")
    return found


def _not_running() -> CanneryError:
    return CanneryError("The network is not running. `cannery start` starts it.")


def ask(url: str) -> dict[str, Any]:
    """`status` by address, for the supervisor itself: opening its file would drop its lock."""
    from http.client import HTTPConnection, HTTPException

    gateway = HTTPConnection(url.removeprefix("http://"), timeout=_SECONDS_TO_ANSWER)
    try:
        gateway.request("GET", "/_/status")
        response = gateway.getresponse()
        if response.status != 200:
            return _no_answer("restarting")
        return {"state": "running", **json.load(response)}
    except (OSError, HTTPException):
        return _no_answer("unresponsive")
    finally:
        gateway.close()


def _no_answer(state: str) -> dict[str, Any]:
    return {"state": state, "timing": None, "is_paused": None, "subnets": []}


def notices(state_dir: Path) -> list[str]:
    """What the running network found wrong with its folder, and got over."""
    return [notice for subnet in status(state_dir)["subnets"] for notice in subnet["notices"]]


def order(state_dir: Path, verb: str, **arguments: object) -> Any:
    """Has the running network do one of the things in `orders`, and returns its report."""
    from http.client import HTTPConnection, HTTPException

    if not find(state_dir) or not (found := _supervisor(state_dir)):
        raise _not_running()
    gateway = HTTPConnection(found["url"].removeprefix("http://"))
    try:
        headers = {"Authorization": f"Bearer {found['token']}"}
        gateway.request("POST", f"/_/control/{verb}", json.dumps(arguments), headers)
        response = gateway.getresponse()
        text = response.read().decode()
    except (OSError, HTTPException) as error:
        raise CanneryError(f"The network stopped before it had answered: {error}.") from error
    finally:
        gateway.close()
    if response.status != 200:
        raise {400: UsageError, 409: Halted}.get(response.status, CanneryError)(text)
    return json.loads(text)


def last_port(state_dir: Path) -> int:
    """The port that the network was last asked to use, else `$CANNERY_PORT`, else the default."""
    with suppress(OSError, ValueError):
        return _port((state_dir / _PORT).read_text())
    chosen = os.environ.get("CANNERY_PORT") or str(DEFAULT_PORT)
    try:
        return _port(chosen)
    except ValueError:
        raise UsageError(f"CANNERY_PORT is {chosen!r}, and a port is 0 to 65535.") from None


def bind(port: int) -> "socket":
    """A socket on loopback. Until it listens, it keeps no other process from the port."""
    import errno
    import socket

    bound = socket.socket()
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        bound.bind((LOOPBACK, port))
    except OSError as error:
        bound.close()
        problem = "is taken" if error.errno == errno.EADDRINUSE else "cannot be opened"
        raise CanneryError(
            f"Port {port} {problem}. Choose another with `cannery start --port N`."
        ) from error
    return bound


def start(state_dir: Path, port: int, plan: "Plan | None" = None) -> Running:
    """Starts the network in the background, and returns once it answers."""
    import subprocess

    from cannery_emulator.plan import Plan

    try:
        bind(port).close()  # before there is a folder to leave behind
    except CanneryError:
        if rival := find(state_dir):
            return rival
        raise
    state_dir.mkdir(parents=True, exist_ok=True)
    reading, writing = os.pipe()
    command = [sys.executable, "-P", "-m", "cannery_emulator.supervisor"]
    with (state_dir / _LOG).open("ab") as log:
        process = subprocess.Popen(
            [
                *command,
                str(state_dir.resolve()),
                str(port),
                str(writing),
                json.dumps(plan or Plan()),
            ],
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
    if not (found := _supervisor(state_dir)):
        return False
    pid = found["pid"]
    deadline = time.monotonic() + _SECONDS_TO_STOP
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
        while (found := _supervisor(state_dir)) and found["pid"] == pid:
            if time.monotonic() > deadline:
                os.kill(pid, signal.SIGKILL)
            time.sleep(_POLL_SECONDS)
    return True


class Claim:
    """A supervisor's hold on its state folder."""

    def __init__(self, state_dir: Path, file: TextIO) -> None:
        self._state_dir = state_dir
        self._file = file
        self._describe()

    def announce(self, url: str, port: int, token: str) -> Running:
        (self._state_dir / _PORT).write_text(f"{port}\n")
        self._describe(url=url, token=token)
        return Running(url, os.getpid())

    def is_deleted(self) -> bool:
        return os.fstat(self._file.fileno()).st_nlink == 0

    def _describe(self, **facts: str) -> None:
        self._file.truncate(0)
        self._file.write(json.dumps({"pid": os.getpid(), **facts}) + "\n")


@contextmanager
def claim(state_dir: Path) -> Iterator[Claim]:
    """Makes this process the folder's supervisor."""
    state_dir.mkdir(parents=True, exist_ok=True)
    with (state_dir / _SUPERVISOR).open("a+", buffering=1) as file:
        os.fchmod(file.fileno(), 0o600)  # for the token
        file.seek(0)  # a lock runs from here to the end
        try:
            os.lockf(file.fileno(), os.F_TLOCK, 0)
        except (BlockingIOError, PermissionError):
            raise CanneryError(f"A network is running from {state_dir} already.") from None
        try:
            yield Claim(state_dir, file)
        finally:
            file.truncate(0)


def _port(text: str) -> int:
    if not 0 <= (port := int(text)) < 2**16:
        raise ValueError(text)
    return port


def _supervisor(state_dir: Path) -> dict[str, Any] | None:
    """Its `pid`, and its `url` and `token` once it answers."""
    while (text := _held_text(state_dir)) is not None:
        with suppress(ValueError):  # it is being rewritten
            return dict(json.loads(text))
        time.sleep(_POLL_SECONDS)
    return None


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
