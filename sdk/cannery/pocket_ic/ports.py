"""Where the server listens, and the file by which clients find out."""

import socket
from pathlib import Path

from cannery_emulator.control import LOOPBACK
from cannery_emulator.errors import CanneryError


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port), backlog=2048)
    except OSError as error:
        raise CanneryError(f"Port {port} cannot be opened: {error.strerror}.") from error


class PortFile:
    """Clients name the same file to share a server, and whichever process makes it serves."""

    def __init__(self, path: Path | None) -> None:
        self._path = path

    def claim(self) -> bool:
        try:
            if self._path:
                self._path.touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def announce(self, port: int) -> None:
        if self._path:
            self._path.write_text(f"{port}\n")

    def remove(self) -> None:
        """Only once, since by a second time the file may be another server's."""
        path, self._path = self._path, None
        if path:
            path.unlink(missing_ok=True)
