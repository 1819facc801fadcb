"""Draws a profile as a flame graph, with callers above what they call."""

from collections.abc import Iterator
from html import escape
from pathlib import Path
from zlib import crc32

from cannery.profiles.names import PAGES, SYSTEM, UNSEEN, brief, package
from cannery.profiles.profile import Frame, Profile
from cannery_emulator import legible

_ROW, _HEADER, _FOOTER = 20, 84, 14
_NARROWEST = 1 / 5_000
_MOST_FRAMES = 20_000
_LETTERS = 125  # across a page of 900 pixels, for where the script does not run
_FILLS = {
    "message": "#cbd2dc",
    "function": "#f7b779",
    "page charges": "#8fc1f2",
    "System API": "#9fd8ae",
}
_LEGEND_STEP = 120


def draw(profile: Profile, *, can_zoom: bool) -> str:
    """Each box is an `<svg>`, which clips its label, and is placed in percent to fit any window.

    Styles are attributes, since a style sheet would also apply to a notebook around it.
    """
    placed = list(_place(profile.root))
    height = _HEADER + _ROW * (1 + max((depth for depth, *_ in placed), default=0)) + _FOOTER
    messages = [legible.line(it, 60) for it in profile.root.children] or ["Nothing ran"]
    title = messages[0] + (f" and {len(messages) - 1:,} more" if messages[1:] else "")
    advice = "Point at a box for its name and count." + " Click it to zoom." * can_zoom
    script = Path(__file__).with_name("zoom.js").read_text(encoding="utf-8") if can_zoom else ""
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="100%" height="{height}" fill="#1b1f24" '
        'font-family="system-ui, sans-serif" font-size="12" style="background: white">',
        f"<title>{_xml(title)}</title>",
        f'<text x="1%" y="26" font-size="17" font-weight="600">{_xml(title)}</text>',
        f'<text x="1%" y="46" font-size="13">{profile._headline()}. {advice}</text>',
        f'<svg x="1%" y="58">{"".join(_legend())}</svg>',
        f'<svg x="1%" y="{_HEADER}" width="98%" id="frames">',
        *(_box(profile, *it) for it in placed),
        "</svg>",
        f"<script><![CDATA[\n{script}]]></script>" if can_zoom else "",
        "</svg>\n",
    ]
    return "\n".join(parts)


def _place(root: Frame) -> Iterator[tuple[int, int, Frame]]:
    """The depth of each frame that is wide enough to see, and the instructions to its left."""
    totals = sorted((it.total for _, it in root.walk()), reverse=True)
    too_narrow = max([root.total * _NARROWEST, *totals[_MOST_FRAMES:][:1]])
    if root.total:
        yield 0, 0, root
    starts = [0]
    for depth, frame in root.walk():
        start = starts[depth]
        starts[depth:] = start + frame.total, start
        if frame.total > too_narrow or frame.total == root.total:
            yield depth + 1, start, frame


def _box(profile: Profile, depth: int, start: int, frame: Frame) -> str:
    left, width = start / profile.instructions, frame.total / profile.instructions
    counts = f"{frame.total:,} instructions ({profile._share(frame.total)}), {frame.own:,} its own"
    label, room = legible.line(brief(frame.name), 120), int(width * _LETTERS) - 1
    fitted = label if len(label) <= room else f"{label[: room - 1]}…" if room > 2 else ""
    return (
        f'<svg x="{left:.7%}" y="{depth * _ROW}" width="{width:.7%}" height="{_ROW}">'
        f"<title>{_xml(legible.line(frame.name, 400))}\n{counts}</title>"
        f'<rect width="100%" height="{_ROW}" fill="{_fill(depth, frame.name)}" stroke="white"/>'
        f'<text x="4" y="14" aria-label="{_xml(label)}">{_xml(fitted)}</text></svg>'
    )


def _fill(depth: int, name: str) -> str:
    if depth <= 1 or name.startswith((SYSTEM, UNSEEN)):
        return _FILLS["message"]
    if name == PAGES:
        return _FILLS["page charges"]
    if name.startswith("ic0."):
        return _FILLS["System API"]
    # One warm colour for each crate or package.
    mix = crc32((package(name) or name).encode())
    return f"hsl({16 + mix % 36}, 90%, {70 + mix // 36 % 12}%)"


def _legend() -> Iterator[str]:
    for place, (label, fill) in enumerate(_FILLS.items()):
        x = place * _LEGEND_STEP
        yield f'<rect x="{x}" width="14" height="14" fill="{fill}"/>'
        yield f'<text x="{x + 20}" y="11">{label}</text>'


def _xml(text: str) -> str:
    """XML forbids two characters that a terminal can show."""
    return escape(text).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")
