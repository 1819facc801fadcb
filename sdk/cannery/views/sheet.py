"""Columns of text, plain, in a terminal's colours or as HTML. Whatever is put in stays text."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal, NamedTuple

from cannery_emulator.legible import line

Tone = Literal["plain", "strong", "faint", "good", "bad", "notice", "value"]

_ANSI = {"strong": "1", "faint": "2", "good": "32", "bad": "31", "notice": "33", "value": "36"}
# These read on a light page and on a dark one.
_CSS = {
    "strong": "font-weight:bold",
    "faint": "opacity:.65",
    "good": "color:#2a9147",
    "bad": "color:#e0443e",
    "notice": "color:#b27600",
    "value": "color:#1b8ca8",
}
_PRE = "white-space:pre;overflow-x:auto;line-height:1.25;font-family:monospace"
_NOTEBOOK_LINES = 2_000
_COMFORTABLE = 45
_NARROWEST = 20
_GAP = "  "
_WHOLE = 10**9


class Span(NamedTuple):
    text: str
    tone: Tone = "plain"


class Row(NamedTuple):
    cells: Sequence[Span] = ()
    rest: Sequence[Span] = ()
    """What follows the columns. With no cells, it has the line to itself."""
    lead: str = ""
    """It goes before `rest`, and where that is wrapped, `hanging` goes before its other lines."""
    hanging: str = ""


@dataclass
class Sheet:
    rows: list[Row] = field(default_factory=list)
    left_columns: int = 0
    """The others hold numbers, and are aligned to the right."""
    dispensable: Sequence[int] = ()
    """The columns that go, in this order, while a terminal is too narrow for what follows them."""

    def say(self, text: str = "", tone: Tone = "plain") -> None:
        self.rows.append(Row(rest=[Span(text, tone)]))

    def text(self, width: int | None = None, *, colour: bool = False) -> str:
        paint = _in_colour if colour else _bare
        return "\n".join(_join(it, paint) for it in self._lines(width))

    def html(self) -> str:
        lines = list(self._lines(None))
        if (more := len(lines) - _NOTEBOOK_LINES) > 0:
            lines[_NOTEBOOK_LINES:] = [[Span(f"…[{more:,} more lines, which print() shows]")]]
        body = "\n".join(_join(it, _in_html) for it in lines)
        return f'<pre style="{_PRE}">{body}</pre>'

    def _lines(self, width: int | None) -> Iterator[list[Span]]:
        table = [_legible(row.cells) for row in self.rows]
        columns = zip(*filter(None, table), strict=True)
        widths = [max(len(it.text) for it in column) for column in columns]
        kept = dict(enumerate(widths))
        for at in self.dispensable:
            if width and width - sum(it + len(_GAP) for it in kept.values()) < _COMFORTABLE:
                del kept[at]
        for row, cells in zip(self.rows, table, strict=True):
            start = [self._pad(cells[at], at, size) for at, size in kept.items() if cells]
            margin = sum(len(it.text) for it in start)
            room = width and max(width - margin - len(row.hanging), _NARROWEST)
            first, *others = _wrap(_legible(row.rest), room)
            yield [*start, Span(row.lead, "faint"), *first]
            yield from ([Span(" " * margin), Span(row.hanging, "faint"), *it] for it in others)

    def _pad(self, cell: Span, column: int, size: int) -> Span:
        align = cell.text.ljust if column < self.left_columns else cell.text.rjust
        return cell._replace(text=align(size) + _GAP)


class Shown(ABC):
    """What prints as a sheet: by `str`, in IPython and in a notebook."""

    @abstractmethod
    def _sheet(self) -> Sheet: ...

    def __str__(self) -> str:
        return self._sheet().text()

    def _repr_html_(self) -> str:
        return self._sheet().html()

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))


def count(number: int, unit: str) -> str:
    return f"{number:,} {unit}{'s' * (number != 1)}"


def _legible(spans: Sequence[Span]) -> list[Span]:
    return [Span(line(text, _WHOLE), tone) for text, tone in spans]


def _wrap(spans: list[Span], room: int | None) -> Iterator[list[Span]]:
    if room is None or sum(len(it.text) for it in spans) <= room:
        yield spans
        return

    from textwrap import wrap

    tones = (tone for text, tone in spans for _ in text)
    whole = "".join(it.text for it in spans)
    for number, piece in enumerate(
        wrap(whole, room, drop_whitespace=False, break_on_hyphens=False)
    ):
        letters = list(zip(piece, tones, strict=False))
        runs = groupby(letters[1:] if number and piece[0] == " " else letters, lambda it: it[1])
        yield [Span("".join(letter for letter, _ in run), tone) for tone, run in runs]


def _join(spans: list[Span], paint: Callable[[Span], str]) -> str:
    while spans and not spans[-1].text.strip():
        spans.pop()
    if spans:
        spans[-1] = spans[-1]._replace(text=spans[-1].text.rstrip())
    return "".join(paint(it) if it.text.strip() else it.text for it in spans)


def _bare(span: Span) -> str:
    return span.text


def _in_colour(span: Span) -> str:
    return f"\x1b[{_ANSI[span.tone]}m{span.text}\x1b[0m" if span.tone in _ANSI else span.text


def _in_html(span: Span) -> str:
    from html import escape

    text = escape(span.text)
    return f'<span style="{_CSS[span.tone]}">{text}</span>' if span.tone in _CSS else text
