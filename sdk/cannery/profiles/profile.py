"""A profile as data, and its forms as text."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from cannery.files import check_path, write_atomically
from cannery.profiles.names import PAGES, brief
from cannery.views.sheet import Row, Sheet, Span
from cannery_emulator import legible

_NAME_WIDTH = 90
_TOP = 15
_CODE_ALONE = "all but page charges"
_TITLES = "Share", "Own", "Pages", "With callees", "Function"


@dataclass(eq=False)
class Frame:
    """A function, as called through one stack."""

    name: str
    own: int = 0
    total: int = 0
    """With its children's."""
    children: dict[str, "Frame"] = field(default_factory=dict, repr=False)

    def _child(self, name: str) -> "Frame":
        if name not in self.children:
            self.children[name] = Frame(name)
        return self.children[name]

    def walk(self) -> Iterator[tuple[int, "Frame"]]:
        """Each frame below this one, after its depth from 0, and before its own children."""
        pending = [(-1, self)]
        while pending:
            depth, frame = pending.pop()
            if depth >= 0:
                yield depth, frame
            pending += ((depth + 1, it) for it in reversed(frame.children.values()))


class Function(NamedTuple):
    """One function, over all the stacks that it is in."""

    own: int
    pages: int
    """What it was charged for being the first in its message to touch memory."""
    total: int
    """With what it called. Recursion counts once."""


class Profile:
    """Each metered instruction of some calls, given to the stack that used it."""

    __module__ = "cannery"

    def __init__(self, root: Frame) -> None:
        """It fills in the totals, and puts the heaviest children first."""
        self.root: Frame = root
        for frame in reversed([root, *(it for _, it in root.walk())]):
            used = (it for it in frame.children.values() if it.total)
            frame.children = {it.name: it for it in sorted(used, key=lambda it: -it.total)}
            frame.total = frame.own + sum(it.total for it in frame.children.values())

    @property
    def instructions(self) -> int:
        return self.root.total

    @property
    def page_charges(self) -> int:
        return sum(it.own for _, it in self.root.walk() if it.name == PAGES)

    @property
    def functions(self) -> dict[str, Function]:
        """By name, from the one with most `own` and `pages`. Those add up to `instructions`."""
        own, pages, total = Counter[str](), Counter[str](), Counter[str]()
        stack: list[str] = []
        for depth, frame in self.root.walk():
            del stack[depth:]
            if frame.name == PAGES and stack and not frame.children:
                pages[stack[-1]] += frame.own
                continue
            own[frame.name] += frame.own
            total[frame.name] += 0 if frame.name in stack else frame.total
            stack.append(frame.name)
        names = sorted(own, key=lambda it: -own[it] - pages[it])
        return {it: Function(own[it], pages[it], total[it]) for it in names}

    def without_pages(self) -> "Profile":
        """The code alone, which a small call's page charges would dwarf."""
        copies = [Frame(_CODE_ALONE)]
        for depth, frame in self.root.walk():
            copies[depth + 1 :] = [copies[depth]._child(frame.name)]
            copies[-1].own = 0 if frame.name == PAGES else frame.own
        return Profile(copies[0])

    def stacks(self) -> Iterator[tuple[tuple[str, ...], int]]:
        """Each stack that used instructions, outermost name first, and how many."""
        stack: list[str] = []
        for depth, frame in self.root.walk():
            stack[depth:] = [frame.name]
            if frame.own:
                yield tuple(stack), frame.own

    def folded(self) -> str:
        """What speedscope, inferno and flamegraph.pl read."""
        names = {it.name for _, it in self.root.walk()}
        plain = {it: legible.line(it).replace(";", ",") for it in names}
        return "".join(f"{';'.join(plain[it] for it in at)} {own}\n" for at, own in self.stacks())

    def svg(self) -> str:
        """A flame graph that needs no other file."""
        from cannery.profiles.flame import draw

        return draw(self, can_zoom=True)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes `svg()`."""
        check_path(path, "`path`")
        write_atomically(Path(path), self.svg().encode())

    def summary(self, top: int = _TOP) -> str:
        """A table of the functions that took most."""
        return self._sheet(top).text()

    def _sheet(self, top: int = _TOP) -> Sheet:
        def row(name: str, own: int, pages: int, total: str) -> Row:
            cells = self._share(own + pages), f"{own:,}", f"{pages:,}", total
            return Row([*map(Span, cells)], [Span(name, "value")])

        sheet = Sheet()
        sheet.say(self._headline(), "strong")
        if functions := [(name, it) for name, it in self.functions.items() if it.own + it.pages]:
            *titles, last = (Span(it, "faint") for it in _TITLES)
            sheet.rows.append(Row(titles, [last]))
        for name, (own, pages, total) in functions[:top]:
            label = legible.line(brief(name, keep_path=True), _NAME_WIDTH)
            sheet.rows.append(row(label, own, pages, f"{total:,}"))
        if rest := [it for _, it in functions[top:]]:
            own, pages = sum(it.own for it in rest), sum(it.pages for it in rest)
            sheet.rows.append(row(f"{len(rest):,} more", own, pages, ""))
        return sheet

    def _headline(self) -> str:
        if self.root.name == _CODE_ALONE:
            return f"{self.instructions:,} instructions, without page charges"
        pages = self.page_charges
        part = f", of which {pages:,} ({self._share(pages)}) are page charges" if pages else ""
        return f"{self.instructions:,} instructions{part}"

    def _share(self, instructions: int) -> str:
        return f"{instructions / max(self.instructions, 1):.1%}"

    def to_json(self) -> dict[str, Any]:
        """In the terms that JSON has. Frames are a flat list, since they may be hundreds deep."""
        frames: list[dict[str, Any]] = []
        places: list[int | None] = [None]
        for depth, it in self.root.walk():
            places[depth + 1 :] = [len(frames)]
            frames.append(
                {"parent": places[depth], "name": it.name, "own": it.own, "total": it.total}
            )
        return {
            "instructions": self.instructions,
            "page_charges": self.page_charges,
            "functions": [{"name": name, **it._asdict()} for name, it in self.functions.items()],
            "frames": frames,
        }

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<Profile of {self.instructions:,} instructions>"

    def _repr_svg_(self) -> str:
        from cannery.profiles.flame import draw

        return draw(self, can_zoom=False)
