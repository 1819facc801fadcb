"""Files from the web, checked against their hashes and kept in the cache."""

import hashlib
from pathlib import Path

from cannery.errors import BuildError
from cannery.files import write_atomically
from cannery_emulator.paths import cache_dir

_DOWNLOAD_LIMIT_MIB = 100  # mainnet installs nothing larger
_TIMEOUT_SECONDS = 30


def download_pinned(url: str, sha256: str) -> Path:
    """The file in the cache that has this hash, which is fetched from `url` if there is none."""
    cached = cache_dir() / "downloads" / sha256
    if not cached.is_file() or _sha256(cached.read_bytes()) != sha256:
        write_atomically(cached, verified(download(url), sha256, url))
    return cached


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def verified(content: bytes, expected: str | None, source: str) -> bytes:
    if expected and (actual := _sha256(content)) != expected:
        raise BuildError(f"The sha256 of {source} is {actual}, but the step expects {expected}.")
    return content


def download(url: str) -> bytes:
    from http.client import HTTPException
    from urllib.request import urlopen

    limit = _DOWNLOAD_LIMIT_MIB * 2**20
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content: bytes = response.read(limit + 1)
            # A bounded read does not notice an early end. Only HTTP knows the length.
            missing = getattr(response, "length", None)
    except (OSError, HTTPException, ValueError) as error:
        raise BuildError(f"Downloading {url} failed: {error}.") from error
    if len(content) > limit:
        raise BuildError(f"{url} is larger than {_DOWNLOAD_LIMIT_MIB} MiB.")
    if missing:
        raise BuildError(f"Downloading {url} failed: it ended {missing} bytes early.")
    return content
