"""Draws docs/performance.svg from the first table of docs/performance.md."""

import re
from html import escape
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
WIDTH, LABELS, TARGET, ROW = 760, 290, 200, 26
MET, MISSED = "#2f7d4f", "#c2571a"


def shares():
    """Each row's name, and how much of its allowance it uses."""
    table = re.search(r"^\|.*?\n\n", PAGE.read_text(), re.MULTILINE | re.DOTALL)[0]
    for line in table.splitlines()[2:-1]:
        name, *_, result, target = (cell.strip(" *") for cell in line.strip("|").split("|"))
        share = number(result) / number(target)
        yield name, 1 / share if target.startswith("≥") else share


def number(text):
    return float(re.search(r"[0-9.]+", text)[0])


def bar(place, name, share):
    top, length = 36 + place * ROW, min(share * TARGET, WIDTH - LABELS - 50)
    return (
        f'<text x="{LABELS - 8}" y="{top + 13}" text-anchor="end">{escape(name)}</text>'
        f'<rect x="{LABELS}" y="{top}" width="{length:.0f}" height="18" '
        f'fill="{MET if share <= 1 else MISSED}"/>'
        f'<text x="{WIDTH - 8}" y="{top + 13}" text-anchor="end">{share:.0%}</text>'
    )


def chart():
    bars = [bar(place, *row) for place, row in enumerate(shares())]
    height, line = 44 + len(bars) * ROW, LABELS + TARGET
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            'font-family="sans-serif" font-size="13">',
            '<rect width="100%" height="100%" fill="white"/>',
            '<text x="8" y="20" font-weight="bold">Time as a share of what is allowed</text>',
            *bars,
            f'<path d="M{line} 28V{height - 8}" stroke="black" stroke-dasharray="4"/>',
            f'<text x="{line}" y="20" text-anchor="middle">target</text>',
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    PAGE.with_suffix(".svg").write_text(chart())
