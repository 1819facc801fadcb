"""The process of one replica: `python -m cannery_emulator.subnet FOLDER CACHE QUERIES FDS`."""

import sys

from cannery_emulator import _native
from cannery_emulator.errors import CanneryError


def main() -> None:
    folder, cache, queries, *sockets = sys.argv[1:]
    try:
        _native.serve(folder, cache, queries, [int(it) for it in sockets])
    except CanneryError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
