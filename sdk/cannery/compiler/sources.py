"""The source archives of the Python runtime, each pinned by its hash."""

import subprocess
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cannery.build.downloads import download_pinned
from cannery.errors import BuildError

PYTHON_VERSION = "3.13.5"


@dataclass(frozen=True)
class Source:
    name: str
    url: str
    sha256: str
    debian_path: str
    debian_sha256: str


_PYTHON_SHA256 = "93e583f243454e6e9e4588ca2c2662206ad961659863277afcdb96801647d640"
CPYTHON = Source(
    f"CPython {PYTHON_VERSION}",
    f"https://www.python.org/ftp/python/{PYTHON_VERSION}/Python-{PYTHON_VERSION}.tar.xz",
    _PYTHON_SHA256,
    f"pool/main/p/python3.13/python3.13_{PYTHON_VERSION}.orig.tar.xz",
    _PYTHON_SHA256,
)
# Debian repacks zlib without some documents and ports, so its archive has another hash.
ZLIB = Source(
    "zlib 1.3.1",
    "https://zlib.net/fossils/zlib-1.3.1.tar.gz",
    "9a93b2b7dfdac77ceba5a558a580e74667dd6fede4585b91eefb60f03b72df23",
    "pool/main/z/zlib/zlib_1.3.dfsg+really1.3.1.orig.tar.gz",
    "60dd315c07f616887caa029408308a018ace66e3d142726a97db164b3b8f69fb",
)


def unpack(source: Source, folder: Path) -> None:
    """Puts the content of the archive's one top folder in `folder`."""
    with tarfile.open(_fetch(source)) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
        for member in archive:
            member.name = member.name.partition("/")[2]
            if member.isfile():
                archive.extract(member, folder)


def _fetch(source: Source) -> Path:
    failures = []
    for url, sha256 in _origins(source):
        try:
            return download_pinned(url, sha256)
        except BuildError as error:
            failures.append(str(error))
    advice = "Check the connection, or install Cannery's wheel, which has the runtime built."
    raise BuildError("\n".join([f"Cannot fetch {source.name}.", *failures, advice]))


def _origins(source: Source) -> Iterator[tuple[str, str]]:
    """Its makers' site, then whichever Debian archives this machine's apt uses."""
    yield source.url, source.sha256
    # With release information, apt would name none before its first `update`.
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    try:
        bases = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).split()
    except (OSError, subprocess.CalledProcessError):
        return
    for base in dict.fromkeys(bases):
        if base.endswith("/debian/"):
            yield base + source.debian_path, source.debian_sha256
