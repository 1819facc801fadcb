"""Cross-compiles CPython's libraries, which takes minutes, and keeps the tree for later links."""

import hashlib
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path

from cannery.compiler import sources, toolchain
from cannery.cores import usable_cores
from cannery_emulator.paths import cache_dir

LIBRARIES = (
    "libpython3.13.a Modules/_decimal/libmpdec/libmpdec.a Modules/_hacl/libHacl_Hash_SHA2.a "
    "Modules/expat/libexpat.a"
)
EXPECTED_LINES = 1390
"""About how many lines the build prints, which is its only sign of progress."""

# Zig shows musl's headers, which declare more than WASI has.
_ABSENT_HEADERS = (
    "pthread dlfcn grp libintl netdb net_ethernet net_if pty shadow spawn syslog sys_auxv "
    "sys_epoll sys_eventfd sys_sendfile sys_statvfs sys_sysmacros sys_timerfd sys_xattr termios "
    "utmp"
)
_ABSENT_FUNCTIONS = (
    "mmap epoll_create epoll_create1 timerfd_create setgroups hstrerror gethostbyname "
    "gethostbyaddr getservbyname getservbyport getprotobyname"
)
_SETTINGS = {
    "CONFIG_SITE": "Tools/wasm/config.site-wasm32-wasi",
    "CC": toolchain.CC,
    "AR": "python -m ziglang ar",
    "OPT": "-DNDEBUG -O2",
    "CFLAGS": "-Wno-error=date-time",
    "PKG_CONFIG": "false",
    "READELF": "true",
    "ZLIB_CFLAGS": "-Izlib",
    "ZLIB_LIBS": "zlib/libz.a",
    "ac_cv_sizeof_pthread_t": "4",
    **{f"ac_cv_header_{name}_h": "no" for name in _ABSENT_HEADERS.split()},
    **{f"ac_cv_func_{name}": "no" for name in _ABSENT_FUNCTIONS.split()},
}
_ZLIB_FILES = "adler32 compress crc32 deflate infback inffast inflate inftrees trees uncompr zutil"
_ZLIB = (
    f'cd zlib && for file in {_ZLIB_FILES}; do {toolchain.CC} -O2 -c "$file.c" -o "$file.o" '
    "|| exit; done && python -m ziglang ar rcs libz.a *.o"
)
# A message pays for each region that it writes, and CPython writes to the bytecode that it runs.
# So branches keep no history, which only the absent JIT compiler reads, and an instruction stops
# counting its runs after three failures in a row to specialise it.
_PATCH = (
    "sed -i.orig '/this_instr.1..cache = (this_instr.1..cache << 1)/d' Python/generated_cases.c.h "
    "&& sed -i.orig 's/(COUNTER) = advance_backoff_counter/if ((COUNTER).backoff < 4) &/' "
    "Python/ceval_macros.h"
)
_CONFIGURE = (
    f"{' '.join(f'{name}={shlex.quote(value)}' for name, value in _SETTINGS.items())} ./configure "
    '--host=wasm32-unknown-wasi --build="$(./config.guess)" --with-build-python=python --prefix=/ '
    "--disable-test-modules --disable-ipv6 --without-ensurepip --with-pymalloc --without-mimalloc "
    "--without-system-libmpdec --without-doc-strings"
)

_STEPS = _ZLIB, _PATCH, _CONFIGURE

RECIPE = repr((sources.CPYTHON, sources.ZLIB, toolchain.ZIG_VERSION, _STEPS, LIBRARIES))
"""All that the libraries depend on."""


def tree() -> Path:
    return cache_dir() / "python" / f"cpython-{hashlib.sha256(RECIPE.encode()).hexdigest()[:16]}"


def build(on_line: Callable[[], None]) -> Path:
    """The built source tree. The caller holds the runtime's lock."""
    folder = tree()
    finished = folder / ".finished"
    if not finished.exists():
        shutil.rmtree(folder, ignore_errors=True)
        sources.unpack(sources.CPYTHON, folder)
        sources.unpack(sources.ZLIB, folder / "zlib")
        for command in (*_STEPS, f"make -j{usable_cores()} {LIBRARIES}"):
            toolchain.run(command, folder, on_line)
        finished.touch()
    return folder
