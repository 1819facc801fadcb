"""The process of one subnet: `python -m cannery_emulator.subnet STATE_DIR CACHE FD FD`."""

import secrets
import sys
import time

from cannery_emulator import _native
from cannery_emulator.errors import CanneryError
from cannery_emulator.genesis import genesis


def main() -> None:
    state_dir, cache, gateway, compiler = sys.argv[1:]
    if_new = genesis(seed=secrets.token_hex(32), time_ns=time.time_ns())
    try:
        _native.serve(state_dir, if_new, cache, int(gateway), int(compiler))
    except CanneryError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
