"""Coverage as data, as lcov and as a table."""

from dataclasses import dataclass
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

from cannery.errors import UsageError, suggest
from cannery.files import check_path, write_atomically
from cannery.views.sheet import Row, Sheet, Shown, Span
from cannery_emulator import legible

_MOST_RANGES = 12


@dataclass(frozen=True)
class Report(Shown):
    files: dict[str, dict[int, int]]
    """How often each line that has code has run, by file."""

    @property
    def lines(self) -> int:
        return sum(map(len, self.files.values()))

    @property
    def covered(self) -> int:
        return self.lines - sum(len(self.missed(file)) for file in self.files)

    @property
    def percent(self) -> float:
        """It is 0 if there are no lines, so that measuring nothing passes no threshold."""
        return 100 * self.covered / self.lines if self.lines else 0.0

    def missed(self, file: str) -> list[int]:
        if file not in self.files:
            raise UsageError(f"No lines of {file!r} were seen. {suggest(str(file), self.files)}")
        return [line for line, times in self.files[file].items() if not times]

    def lcov(self) -> str:
        rows = []
        for file, lines in self.files.items():
            rows += [f"SF:{legible.line(file)}", *(f"DA:{it},{lines[it]}" for it in lines)]
            rows += [f"LF:{len(lines)}", f"LH:{sum(map(bool, lines.values()))}", "end_of_record"]
        return "".join(f"{row}\n" for row in rows)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes `lcov()`."""
        check_path(path, "`path`")
        write_atomically(Path(path), self.lcov().encode())

    def to_json(self) -> dict[str, Any]:
        """The `coverage` that `cannery test --json` prints, less the path of the lcov file."""
        files = [
            {"path": file, "lines": len(lines), "missed": self.missed(file)}
            for file, lines in self.files.items()
        ]
        return {"lines": self.lines, "covered": self.covered, "files": files}

    def _sheet(self) -> Sheet:
        sheet = Sheet(left_columns=1)
        if not self.files:
            sheet.say(
                "No lines were seen. Only Rust and Python canisters built from source have any."
            )
            return sheet
        rows = [("File", "Lines", "Run", "Share", "Not run")]
        for file, lines in self.files.items():
            counts = _counts(len(lines), len(lines) - len(self.missed(file)))
            rows.append((file, *counts, _gaps(lines)))
        rows.append(("Total", *_counts(self.lines, self.covered), ""))
        sheet.rows += (Row([*map(Span, cells)], [Span(gaps, "bad")]) for *cells, gaps in rows)
        return sheet


def _counts(lines: int, covered: int) -> tuple[str, str, str]:
    """Rounded down, so that 100% means all."""
    return f"{lines:,}", f"{covered:,}", f"{100 * covered // lines}%"


def _gaps(lines: dict[int, int]) -> str:
    """A range runs on over lines that have no code."""
    gaps = [list(it) for has_run, it in groupby(lines, lambda it: bool(lines[it])) if not has_run]
    ranges = [f"{it[0]}-{it[-1]}" if it[1:] else str(it[0]) for it in gaps]
    more = f" and {len(ranges) - _MOST_RANGES} more" if ranges[_MOST_RANGES:] else ""
    return ", ".join(ranges[:_MOST_RANGES]) + more
