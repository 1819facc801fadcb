"""The command. Clients run it for every test, mostly to find a server running already, so it
imports nothing slow until it knows that it is needed."""

import argparse
import os
import re
import sys
from pathlib import Path

from cannery_emulator.errors import CanneryError

DEFAULT_VERSION = "16.0.0"
_VERSION_VARIABLE = "CANNERY_POCKET_IC_VERSION"


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    if options.version:
        version = os.environ.get(_VERSION_VARIABLE) or DEFAULT_VERSION
        if not re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", version):
            parser.error(f"{_VERSION_VARIABLE} is like {DEFAULT_VERSION}, not {version!r}")
        print("pocket-ic-server", version)
    elif not (options.port_file and options.port_file.exists()):
        try:
            _serve(options)
        except (CanneryError, OSError) as error:
            sys.exit(f"Error: {error}")
        except KeyboardInterrupt:
            sys.exit(130)


def _serve(options: argparse.Namespace) -> None:
    from cannery.pocket_ic.ports import PortFile, listen

    port_file = PortFile(options.port_file)
    if not port_file.claim():
        return
    try:
        from cannery.pocket_ic.server import run

        run(listen(options.port), port_file, options.ttl, options.hard_ttl)
    finally:
        port_file.remove()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "cannery-pocket-ic",
        description="Serves PocketIC's REST API on Cannery. Point POCKET_IC_BIN at this program.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("-V", "--version", action="store_true", help=f"print the version, or ${_VERSION_VARIABLE}")
    add("-p", "--port", type=_port, default=0, help="the port (default: any that is free)")
    add("--port-file", type=Path, metavar="FILE", help="write the port here; exit if it exists")
    add("--ttl", type=_whole, default=60, metavar="SECONDS", help="exit when idle (default: 60)")
    add("--hard-ttl", type=_whole, metavar="SECONDS", help="exit after this long, idle or not")
    add("-i", "--ip-addr", choices=["127.0.0.1"], help="it listens on loopback only")
    add("-l", "--log-levels", metavar="LEVELS", help="accepted, and has no effect")
    return parser


def _whole(text: str) -> int:
    if not re.fullmatch("[0-9]{1,20}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _port(text: str) -> int:
    if _whole(text) > 65535:
        raise argparse.ArgumentTypeError(f"a port is 0 to 65535, not {text}")
    return int(text)


if __name__ == "__main__":
    main()
