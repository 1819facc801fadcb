"""Runs a class until it is signalled."""

import asyncio
import errno
import signal
import socket
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

import ifaddr
import uvloop
from filelock import FileLock, Timeout

from cannery.errors import CanneryError, UsageError
from cannery.files import shown
from cannery.workshop.classroom.room import Room
from cannery.workshop.classroom.routes import create_app
from cannery.workshop.classroom.store import Store, open_store
from cannery.workshop.course import Course, load_course
from cannery_emulator.control import LOOPBACK, exists
from cannery_emulator.listening import Listening

_THREADS = 64
_BACKLOG = 1024


@dataclass(frozen=True)
class Wishes:
    changes: Mapping[str, Any]
    """To the class's settings, which are kept."""
    roster: list[str] | None
    listen: IPv4Address
    url: str | None


def serve(folder: Path, wishes: Wishes, on_ready: Callable[[Room], None]) -> None:
    with open_store(folder, may_create=True) as store:
        try:
            claim = FileLock(folder / "lock").acquire(blocking=False)
        except Timeout:
            raise CanneryError(f"The class in {shown(folder)} is running already.") from None
        with claim:
            course = _apply(store, wishes.changes)
            with _listen(wishes.listen, store.settings.port) as listener:
                port = store.settings.port = listener.getsockname()[1]
                local = LOOPBACK if wishes.listen.is_unspecified else wishes.listen
                store.settings.local_url = f"http://{local}:{port}"
                room = Room(
                    store, course, wishes.url or f"http://{_reachable(wishes.listen)}:{port}"
                )
                if wishes.roster is not None:
                    store.settings.has_roster = True
                    room.enrol(wishes.roster)
                store.save_settings()
                uvloop.run(_serve(room, listener, on_ready))


def _apply(store: Store, changes: Mapping[str, Any]) -> Course:
    settings = store.settings
    memory = changes.get("memory_mib", settings.memory_mib)
    if memory != settings.memory_mib and exists(store.folder / "network"):
        raise UsageError(
            f"This class's network gives each canister {settings.memory_mib} MiB, and that is "
            "fixed. For another limit, start a class in a new folder."
        )
    store.settings = settings = settings.model_copy(update=changes)
    course = load_course(settings.course)
    largest = max(course.lessons, key=lambda it: len(it.given_canisters))
    if (needed := len(largest.given_canisters) + 1) > settings.canisters:
        raise UsageError(f"The lesson {largest.name} needs --canisters {needed} or more.")
    return course


async def _serve(room: Room, listener: socket.socket, on_ready: Callable[[Room], None]) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    await room.builds.prepare(room.course)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under `nohup`
            loop.add_signal_handler(number, stopping.set)
    try:
        room.network.start()
        server = Listening(create_app(room), listener)
        on_ready(room)
        await stopping.wait()
        await server.stop()
    finally:
        room.builds.stop()
        room.network.stop()


def _listen(address: IPv4Address, port: int) -> socket.socket:
    try:
        return socket.create_server((str(address), port), backlog=_BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRNOTAVAIL:
            raise UsageError(f"This machine has no address {address}.") from None
        problem = "is taken" if error.errno == errno.EADDRINUSE else "cannot be opened"
        raise CanneryError(f"Port {port} {problem}. Choose another with --port N.") from None


def _reachable(listen: IPv4Address) -> str:
    if not listen.is_unspecified:
        return str(listen)
    own = [(adapter.name, it.ip) for adapter in ifaddr.get_adapters() for it in adapter.ips]
    return str(best_address([(name, IPv4Address(it)) for name, it in own if isinstance(it, str)]))


def best_address(own: list[tuple[str, IPv4Address]]) -> IPv4Address:
    """Of each adapter's name and address, the likeliest to be on the room's network."""

    def unlikeliness(entry: tuple[str, IPv4Address]) -> tuple[bool, ...]:
        name, address = entry
        is_physical = name.startswith(("en", "eth", "wl"))
        return address.is_loopback, not is_physical, address.is_link_local, not address.is_private

    return min(own, key=unlikeliness, default=("", IPv4Address(LOOPBACK)))[1]
