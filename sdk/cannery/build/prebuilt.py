"""The `pre-built` step: a module from a file or a URL, checked against its hash."""

import hashlib
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from cannery.errors import BuildError
from cannery.files import read_bytes, shown, write_atomically
from cannery.project.steps import PrebuiltStep
from cannery_emulator.paths import cache_dir

_DOWNLOAD_LIMIT_MIB = 100  # mainnet installs nothing larger
_TIMEOUT_SECONDS = 30


def read_prebuilt(step: PrebuiltStep) -> bytes:
    if step.path:
        return _verified(read_bytes(step.path), step.sha256, shown(step.path))
    assert step.url, "a step has a path or a URL"
    if step.sha256 is None:
        return download(step.url)
    return download_pinned(step.url, step.sha256).read_bytes()


def download_pinned(url: str, sha256: str) -> Path:
    """The file in the cache that has this hash, which is fetched from `url` if there is none."""
    cached = cache_dir() / "downloads" / sha256
    if not cached.is_file() or _sha256(cached.read_bytes()) != sha256:
        write_atomically(cached, _verified(download(url), sha256, url))
    return cached


def _sha256(module: bytes) -> str:
    return hashlib.sha256(module).hexdigest()


def _verified(module: bytes, expected: str | None, source: str) -> bytes:
    if expected and (actual := _sha256(module)) != expected:
        raise BuildError(f"The sha256 of {source} is {actual}, but the step expects {expected}.")
    return module


def download(url: str) -> bytes:
    limit = _DOWNLOAD_LIMIT_MIB * 2**20
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            module: bytes = response.read(limit + 1)
            # A bounded read does not notice an early end. Only HTTP knows the length.
            missing = getattr(response, "length", None)
    except (OSError, HTTPException, ValueError) as error:
        raise BuildError(f"Downloading {url} failed: {error}.") from error
    if len(module) > limit:
        raise BuildError(f"{url} is larger than {_DOWNLOAD_LIMIT_MIB} MiB.")
    if missing:
        raise BuildError(f"Downloading {url} failed: it ended {missing} bytes early.")
    return module
