"""Reads the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {it.stem: it for it in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}

_FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_SPAN = re.compile(r"`([^`]+)`")


def blocks(page, *languages):
    """Each is padded with empty lines, so that a traceback gives its line on the page."""
    text = page.read_text()
    found = (it for it in _FENCE.finditer(text) if it[1] in languages)
    return ["\n" * text.count("\n", 0, it.start(2)) + it[2] for it in found]


def _prose(page):
    return _FENCE.sub("", page.read_text())


def spans(page):
    return [" ".join(it.split()) for it in _SPAN.findall(_prose(page))]


def links(page):
    """The relative ones."""
    targets = re.findall(r"\]\(([^)\s]+)\)", _SPAN.sub("", _prose(page)))
    return [it for it in targets if "://" not in it]


def anchors(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", _prose(page), re.MULTILINE)
    found = [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]
    return {f"{it}-{n}" if (n := found[:at].count(it)) else it for at, it in enumerate(found)}
