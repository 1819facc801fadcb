"""Whole messages: a header, and then a value for each of a list of hints."""

from collections.abc import Sequence
from struct import error as struct_error
from typing import Any

from cannery.cdk._candid import model
from cannery.cdk._candid.decoder import Reader, Readers, skip
from cannery.cdk._candid.encoder import Writers
from cannery.cdk._candid.hints import Translator
from cannery.cdk._candid.model import Type
from cannery.cdk._candid.table import read_header, write_header
from cannery.cdk._candid.wire import Misfit, Source, malformed
from cannery_emulator.errors import CandidError

# Steps that consume no input: so many for any message, and so many more for each of its bytes.
_FREE_STEPS = 10_000
_STEPS_PER_BYTE = 8

_MAX_KNOWN_HEADERS = 4
_MAX_KNOWN_HEADER_BYTES = 2048

# A header, a reader for each value that is wanted, and the types of the values after those.
_Plan = tuple[bytes, list[Reader], list[Type]]


class Signature:
    """The arguments or the results of a method. Making one compiles all that a call needs."""

    __slots__ = ("_header", "_plans", "_writers", "types")

    def __init__(self, hints: Sequence[Any], namespace: dict[str, Any] | None = None) -> None:
        translator, writers = Translator(), Writers()
        self.types = [translator.type_of(hint, namespace) for hint in hints]
        self._header = write_header(self.types)
        self._writers = [writers.of(node) for node in self.types]
        self._plans = [self._plan(self._header, self.types, Readers())]

    def encode(self, values: Sequence[Any]) -> bytes:
        if len(values) != len(self._writers):
            raise CandidError(f"Expected {len(self._writers)} values, got {len(values)}.")
        out = bytearray(self._header)
        position = 0
        try:
            for write in self._writers:
                write(out, values[position])
                position += 1
        except Misfit as error:
            raise _does_not_fit(position, error) from None
        except RecursionError:
            raise CandidError("The value holds itself, or is nested too deeply.") from None
        return bytes(out)

    def decode(self, data: bytes) -> list[Any]:
        source = Source(data, 0, _FREE_STEPS + _STEPS_PER_BYTE * len(data))
        values = []
        try:
            for plan in self._plans:
                if data.startswith(plan[0]):
                    break
            else:
                plan = self._learn(source)
            header, readers, surplus = plan
            source.at = len(header)
            for read in readers:
                values.append(read(source))  # noqa: PERF401 (the length names a misfit)
            for wire in surplus:
                skip(source, wire)
        except Misfit as error:
            raise _does_not_fit(len(values), error) from None
        except (IndexError, struct_error):
            raise malformed("it ends too soon") from None
        except RecursionError:
            raise CandidError("The Candid message is nested too deeply.") from None
        if source.at != len(data):
            raise malformed("it goes on after its last value")
        return values

    def _learn(self, source: Source) -> _Plan:
        wire = read_header(source)
        plan = self._plan(source.data[: source.at], wire, Readers(source.spend))
        if source.at <= _MAX_KNOWN_HEADER_BYTES:
            if len(self._plans) == _MAX_KNOWN_HEADERS:
                del self._plans[1]  # The oldest but our own.
            self._plans.append(plan)
        return plan

    def _plan(self, header: bytes, wire: list[Type], readers: Readers) -> _Plan:
        for position in range(len(wire), len(self.types)):
            if self.types[position].kind not in model.NULLABLE:
                raise _does_not_fit(position, Misfit(f"expected {self.types[position]}, got none"))
        padded = wire + [model.PRIMITIVES["null"]] * len(self.types)
        return header, list(map(readers.of, padded, self.types)), wire[len(self.types) :]


def _does_not_fit(position: int, error: Misfit) -> CandidError:
    return CandidError(f"Value {position + 1} does not fit its Candid type: {error}.")
