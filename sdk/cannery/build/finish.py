"""The last touches that recipes and `dfx.json` ask for: metadata, shrinking and compression."""

import gzip
import zlib
from collections.abc import Sequence
from typing import Literal, NamedTuple

from cannery.build.wasm import is_gzipped, with_metadata, without_debug_sections
from cannery.errors import BuildError


class Section(NamedTuple):
    name: str
    content: str | bytes
    visibility: Literal["public", "private"]


def finish(module: bytes, metadata: Sequence[Section], *, shrink: bool, compress: bool) -> bytes:
    """A module that needs nothing keeps its bytes, and so the hash that its maker published."""
    was_gzipped = is_gzipped(module)
    if not metadata and not shrink and (was_gzipped or not compress):
        return module
    try:
        module = gzip.decompress(module) if was_gzipped else module
    except (EOFError, OSError, zlib.error) as error:
        raise BuildError(f"The gzipped module is damaged: {error}.") from error
    for section in metadata:
        module = with_metadata(module, *section)
    if shrink:
        module = without_debug_sections(module)
    return gzip.compress(module, mtime=0) if compress or was_gzipped else module
