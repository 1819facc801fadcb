"""The process of one replica: `python -m cannery_emulator.subnet FOLDER CACHE QUERIES FDS`."""

import sys
from contextlib import suppress
from pathlib import Path

from cannery_emulator import _native
from cannery_emulator.errors import CanneryError


def main() -> None:
    folder, cache, queries, *sockets = sys.argv[1:]
    with suppress(OSError):  # a folder that comes later could not be read
        Path(cache).mkdir(parents=True, exist_ok=True)
    _native.confine([Path(folder)], [Path(cache)])  # `cannery doctor` tells where this fails
    try:
        _native.serve(folder, cache, queries, [int(it) for it in sockets])
    except CanneryError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
