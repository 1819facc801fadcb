"""The process of one subnet: `python -m cannery_emulator.subnet FOLDER CACHE FD FD`."""

import sys

from cannery_emulator import _native
from cannery_emulator.errors import CanneryError


def main() -> None:
    folder, cache, gateway, compiler = sys.argv[1:]
    try:
        _native.serve(folder, cache, int(gateway), int(compiler))
    except CanneryError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
