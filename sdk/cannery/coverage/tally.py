"""Runs of lines, as the core and Python canisters tell them."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

# `cdk/_lines.py` writes these, but any canister can print what looks like one.
_OUTLINE = re.compile(r"has ([0-9a-f]{1,250000}) ([0-9a-f]{1,250000}) ([^\0]+)")
_RUN = re.compile(r"ran ([1-9][0-9]{0,6}) ([0-9]{1,18}) ([^\0]+)")


@dataclass
class Tally:
    runs: defaultdict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    """By file and line. A line that has code and has not run is there, with 0."""
    built: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    """Python's top-level code, which ran in the build however often it is told."""

    def add_note(self, note: bytes, times: int = 1) -> None:
        text = note.decode(errors="replace")
        if found := _OUTLINE.fullmatch(text):
            self.runs[found[3]].update(dict.fromkeys(_lines_in(found[1]), 0))
            self.built[found[3]].update(_lines_in(found[2]))
        elif found := _RUN.fullmatch(text):
            self.runs[found[3]][int(found[1])] += int(found[2]) * times

    def add(self, plain: dict[str, Any]) -> None:
        """Takes what `plain` gives, or the core's `take_coverage`."""
        for file, lines in plain["lines"].items():
            self.runs[file].update({int(line): times for line, times in lines.items()})
        for file, lines in plain.get("built", {}).items():
            self.built[file].update(lines)
        for _module, note, times in plain.get("notes", ()):
            self.add_note(bytes.fromhex(note), times)

    def plain(self) -> dict[str, Any]:
        return {
            "lines": {file: dict(lines) for file, lines in self.runs.items()},
            "built": {file: list(lines) for file, lines in self.built.items()},
        }

    def lines_of(self, file: str) -> dict[int, int]:
        built = self.built[file]
        return {line: max(times, int(line in built)) for line, times in self.runs[file].items()}


def _lines_in(mask: str) -> list[int]:
    return [line for line, bit in enumerate(reversed(f"{int(mask, 16):b}")) if bit == "1"]
