"""Numbers and blobs on the wire, and the cursor that reads them."""

from cannery_emulator.errors import CandidError

# Shifting a long number once for each of its bytes would be quadratic. Binary text is linear.
_SHORT_BITS = 140


class Misfit(Exception):
    """A value is not of the type. The path grows, innermost step first, as this propagates."""

    def __init__(self, problem: str, *path: str) -> None:
        self.problem = problem
        self.path = list(path)

    def __str__(self) -> str:
        steps = self.path[::-1]
        if len(steps) > 12:
            steps[6:-6] = ["..."]
        return f"{''.join(steps).lstrip('.')}: {self.problem}" if steps else self.problem


class Source:
    """Bytes being decoded. Reading past their end raises `IndexError`."""

    __slots__ = ("at", "budget", "data")

    def __init__(self, data: bytes, at: int, budget: float) -> None:
        self.data = data
        self.at = at
        self.budget = budget

    def spend(self, steps: int) -> None:
        """Pays for work that may consume no input, such as the items of a `vec null`."""
        if steps > self.budget:
            raise CandidError("The Candid message describes far more data than it holds.")
        self.budget -= steps

    def flag(self) -> bool:
        byte = self.data[self.at]
        self.at += 1
        if byte > 1:
            raise malformed(f"a flag is {byte}, not 0 or 1")
        return byte == 1

    def nat(self) -> int:
        data, at = self.data, self.at
        number = data[at]
        if number < 0x80:
            self.at = at + 1
            return number
        number &= 0x7F
        for shift in range(7, _SHORT_BITS, 7):
            at += 1
            byte = data[at]
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                self.at = at + 1
                return number
        while data[at] >= 0x80:
            at += 1
        groups = data[self.at : at + 1]
        self.at = at + 1
        return int("".join([f"{byte & 0x7F:07b}" for byte in reversed(groups)]), 2)

    def signed(self) -> int:
        start = self.at
        number = self.nat()
        if self.data[self.at - 1] & 0x40:
            return number - (1 << 7 * (self.at - start))
        return number

    def blob(self) -> bytes:
        size = self.nat()
        start = self.at
        self.at = end = start + size
        if end > len(self.data):
            raise IndexError
        return self.data[start:end]

    def text(self) -> str:
        try:
            return self.blob().decode()
        except UnicodeDecodeError:
            raise malformed("a text is not UTF-8") from None


def malformed(problem: str) -> CandidError:
    return CandidError(f"The Candid message is malformed: {problem}.")


def write_nat(out: bytearray, number: int) -> None:
    if number >> _SHORT_BITS:
        _write_groups(out, number, (number.bit_length() + 6) // 7)
        return
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    out.append(number)


def write_signed(out: bytearray, number: int) -> None:
    groups = (~number if number < 0 else number).bit_length() // 7 + 1
    if groups * 7 > _SHORT_BITS:
        _write_groups(out, number & ((1 << 7 * groups) - 1), groups)
        return
    while not -0x40 <= number < 0x40:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    out.append(number & 0x7F)


def _write_groups(out: bytearray, number: int, groups: int) -> None:
    bits = f"{number:b}".zfill(7 * groups)
    out.extend([int(bits[end - 7 : end], 2) | 0x80 for end in range(len(bits), 0, -7)])
    out[-1] &= 0x7F


def write_blob(out: bytearray, data: bytes | bytearray) -> None:
    size = len(data)
    if size < 0x80:
        out.append(size)
    else:
        write_nat(out, size)
    out += data
