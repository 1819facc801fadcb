"""Draws a sweep's latency against load, as an SVG that needs no other file."""

import textwrap
from collections.abc import Iterator
from html import escape
from math import ceil, floor, log10

from cannery.cli.sweep import Point, Sweep

_WIDTH, _HEIGHT = 800, 500
_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 768, 116, 436
_INK, _FAINT, _GRID = "#1f2328", "#59636e", "#e1e4e8"
# Told apart by dashes too, for print and for colour-blind eyes.
_SERIES = {"median": ("#0072b2", "none"), "p90": ("#009e73", "7 4"), "p99": ("#d55e00", "2 4")}


def draw(sweep: Sweep, subject: str, verdict: str) -> str:
    """`verdict` takes the place of the plot if there is no latency to show."""
    answered = [it for it in sweep.points if it.median is not None]
    title = "Update latency against load"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" font-size="13" '
        'font-family="Helvetica, Arial, DejaVu Sans, sans-serif">',
        f"<title>{title}</title>",
        f"<desc>{escape(subject)} {escape(verdict)}</desc>",
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="#fff"/>',
        _text(_LEFT, 34, title, 'font-size="19" font-weight="bold"'),
        *_paragraph(56, subject, _FAINT),
        *(
            _Plot(answered, sweep.saturation).parts()
            if answered
            else _paragraph(200, verdict, _INK)
        ),
        "</svg>\n",
    ]
    return "\n".join(parts)


class _Plot:
    """Latency is on a logarithmic axis, or the queue past saturation would flatten the rest."""

    def __init__(self, points: list[Point], saturation: float | None) -> None:
        self._points, self._saturation = points, saturation
        most = max(points[-1].offered, saturation or 0)
        step = next(it for it in _round_numbers(1, most) if it >= most / 8)
        self._rates = [step * it for it in range(ceil(most / step) + 1)]

        latencies = [getattr(it, name) for it in points for name in _SERIES]
        low, high = min(latencies), max(latencies) * 1.05
        ladder = _round_numbers(low, high)
        first, last = max(it for it in ladder if it <= low), min(it for it in ladder if it >= high)
        self._latencies = [it for it in ladder if first <= it <= last]

    def _x(self, rate: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * rate / self._rates[-1]

    def _y(self, latency: float) -> float:
        low, high = self._latencies[0], self._latencies[-1]
        return _BOTTOM - (_BOTTOM - _TOP) * log10(latency / low) / log10(high / low)

    def parts(self) -> Iterator[str]:
        if self._saturation is not None:
            yield from self._saturated(self._saturation)
        yield from self._axes()
        for index, (name, (colour, dashes)) in enumerate(_SERIES.items()):
            pen = f'stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
            spots = [(self._x(it.offered), self._y(getattr(it, name))) for it in self._points]
            path = " ".join(f"{x:.1f},{y:.1f}" for x, y in spots)
            yield f'<polyline id="{name}" points="{path}" fill="none" {pen}/>'
            for x, y in spots:
                yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour}"/>'
            x, y = _LEFT + 100 * index, _HEIGHT - 18
            yield _line(x, y - 4, x + 28, y - 4, pen)
            yield _text(x + 34, y, name)

    def _saturated(self, rate: float) -> Iterator[str]:
        x = self._x(rate)
        size = f'width="{_RIGHT - x:.1f}" height="{_BOTTOM - _TOP}"'
        yield f'<rect x="{x:.1f}" y="{_TOP}" {size} fill="#fbf1ea"/>'
        yield _line(x, _TOP - 4, x, _BOTTOM, f'id="saturation" stroke="{_FAINT}"')
        centre = min(max(x, _LEFT + 70), _RIGHT - 70)
        yield _text(centre, _TOP - 10, f"saturates at {per_second(rate)}/s", 'text-anchor="middle"')

    def _axes(self) -> Iterator[str]:
        for latency in self._latencies:
            y = self._y(latency)
            yield _line(_LEFT, y, _RIGHT, y, f'stroke="{_GRID}"')
            yield _text(_LEFT - 8, y + 4, f"{latency:,g}", 'text-anchor="end"', _FAINT)
        for rate in self._rates:
            x = self._x(rate)
            yield _line(x, _BOTTOM, x, _BOTTOM + 5, f'stroke="{_FAINT}"')
            yield _text(x, _BOTTOM + 20, f"{rate:,.0f}", 'text-anchor="middle"', _FAINT)
        yield _line(_LEFT, _BOTTOM, _RIGHT, _BOTTOM, f'stroke="{_FAINT}"')
        yield _text(_RIGHT, _HEIGHT - 18, "Offered load (updates a second)", 'text-anchor="end"')
        upright = 'transform="rotate(-90)" text-anchor="middle"'
        yield _text(-(_TOP + _BOTTOM) / 2, 26, "Latency (seconds, log scale)", upright)


def per_second(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"


def _round_numbers(low: float, high: float) -> list[float]:
    """1, 2 and 5 times the powers of ten, from `low` or less to more than `high`."""
    powers = range(floor(log10(low)), floor(log10(high)) + 2)
    return [digit * 10.0**power for power in powers for digit in (1, 2, 5)]


def _paragraph(top: int, text: str, colour: str) -> list[str]:
    lines = textwrap.wrap(text, 100)
    return [_text(_LEFT, top + 17 * row, it, colour=colour) for row, it in enumerate(lines)]


def _text(x: float, y: float, text: str, style: str = "", colour: str = _INK) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" fill="{colour}" {style}>{escape(text)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, pen: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" {pen}/>'
