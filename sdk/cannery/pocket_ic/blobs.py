"""What clients upload, to set stable memory from."""

import gzip
import zlib
from hashlib import sha256
from io import BytesIO
from typing import NamedTuple

from cannery.pocket_ic.errors import Refusal

MAX_BLOB_BYTES = 2 << 30
_PIECE_BYTES = 1 << 24


class Blob(NamedTuple):
    data: bytes
    is_gzipped: bool

    def id(self) -> bytes:
        """The same bytes can be uploaded both as they are and to be unpacked."""
        return sha256(sha256(self.data).digest() + bytes([self.is_gzipped])).digest()

    def unpack(self, limit: int = MAX_BLOB_BYTES) -> bytes:
        if not self.is_gzipped:
            return self.data
        unpacked = BytesIO()
        try:
            with gzip.open(BytesIO(self.data)) as packed:
                while piece := packed.read(_PIECE_BYTES):
                    if unpacked.tell() + len(piece) > limit:
                        raise Refusal(f"The blob unpacks to more than {limit:,} bytes.", 413)
                    unpacked.write(piece)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise Refusal(f"The blob is not gzip: {error}.") from None
        return unpacked.getvalue()
