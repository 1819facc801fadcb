"""The last touches that recipes and `dfx.json` ask for: metadata, shrinking and compression."""

import gzip
import zlib
from collections.abc import Sequence
from typing import Literal, NamedTuple

from cannery.build.wasm import is_gzipped, sections, with_metadata, without_debug_sections
from cannery.coverage import special
from cannery.errors import BuildError


class Section(NamedTuple):
    name: str
    content: str | bytes
    visibility: Literal["public", "private"]


def finish(module: bytes, metadata: Sequence[Section], *, shrink: bool, compress: bool) -> bytes:
    """A module that needs nothing keeps its bytes, and so the hash that its maker published."""
    was_gzipped, shrink = is_gzipped(module), shrink and not special.is_wanted()
    if not metadata and not shrink and (was_gzipped or not compress):
        return module
    module = _unzipped(module)
    for section in metadata:
        module = with_metadata(module, *section)
    if shrink:
        module = without_debug_sections(module)
    return gzip.compress(module, mtime=0) if compress or was_gzipped else module


def mark_special(module: bytes) -> bytes:
    """After a build for coverage. `cannery compile` marks its own, and others are as ever."""
    if all(name != ".debug_line" for name, _ in sections(_unzipped(module))):
        return module
    return finish(module, [Section(special.SECTION, "", "private")], shrink=False, compress=False)


def _unzipped(module: bytes) -> bytes:
    try:
        return gzip.decompress(module) if is_gzipped(module) else module
    except (EOFError, OSError, zlib.error) as error:
        raise BuildError(f"The gzipped module is damaged: {error}.") from error
