"""A trace as a tree, with when each thing happened and what it cost down the side."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from cannery.network.client import MANAGEMENT
from cannery.network.proxy import PROXY
from cannery.network.trace import Execution, Moment, Trace
from cannery.views.sheet import Row, Sheet, Span, Tone, count
from cannery_emulator import legible

_VALUE_LIMIT = 400
_FRAME_LIMIT = 200
_LINE_LIMIT = 1_000
_LINES_AT_EACH_END = 20
# A chain of calls may be thousands deep, and the lines must not grow with it.
_DEEPEST = 20
_SHORTEST_TIMED_NS = 10**6


class _Line(NamedTuple):
    spans: list[Span]
    at: Moment | None = None
    instructions: int | None = None
    cycles: int | None = None
    stem: str = ""
    branch: str = ""
    """How it joins the stem."""
    below: str = ""
    """What goes under `branch`, and any mark after it, where the line is wrapped."""


class _Subtree(NamedTuple):
    call: Trace
    depth: int


def draw(trace: Trace) -> Sheet:
    lines = list(_Tree(trace).lines())
    moments = [it.at for it in lines if it.at]
    times = [it.time_ns for it in moments] or [0]
    shown = {
        "time": max(times) - min(times) >= _SHORTEST_TIMED_NS,
        "subnet": len({it.subnet for it in moments}) > 1,
        "height": bool(moments),
        "instructions": True,
        "cycles": any(it.cycles for it in lines),
    }
    titles = [title for title, is_shown in shown.items() if is_shown]
    sheet = Sheet([Row([Span(it, "faint") for it in titles])])
    sheet.dispensable = [titles.index(it) for it in ("time", "subnet", "height") if shown[it]]
    for it in lines:
        cells = _figures(it, times[0])
        row = [cells.get(title, Span("")) for title in titles]
        sheet.rows.append(Row(row, it.spans, it.stem + it.branch, it.stem + it.below))
    if not trace.complete:
        sheet.say("…[The tree grew too large to keep, and the rest of it is left out.]", "notice")
    return sheet


def _figures(line: _Line, start_ns: int) -> dict[str, Span]:
    figures = {"instructions": line.instructions, "cycles": line.cycles}
    tone: Tone = "faint" if line.cycles is None else "plain"
    cells = {title: Span(f"{it:,}", tone) for title, it in figures.items() if it is not None}
    if at := line.at:
        time = f"{(at.time_ns - start_ns) / 10**9:,.3f} s"
        when = {"time": time, "subnet": str(at.subnet), "height": str(at.height)}
        cells |= {title: Span(text, "faint") for title, text in when.items()}
    return cells


class _Tree:
    def __init__(self, root: Trace) -> None:
        self._root = root
        self._names = root._names()
        self._totals: dict[Trace, tuple[int, int]] = {}
        for call in reversed(list(root.walk())):
            parts = [(call.instructions, call.cycles), *map(self._totals.__getitem__, call.calls)]
            self._totals[call] = sum(it[0] for it in parts), sum(it[1] for it in parts)

    def lines(self) -> Iterator[_Line]:
        pending: list[_Line | _Subtree] = [_Subtree(self._root, 0)]
        while pending:
            item = pending.pop()
            if isinstance(item, _Line):
                yield item
            else:
                yield self._heading(*item)
                pending += reversed(list(self._body(*item)))

    def _heading(self, call: Trace, depth: int) -> _Line:
        is_task = call.caller == MANAGEMENT
        methods = call._glossary.methods(call.canister)
        name = f"{self._names[call.canister]}.{legible.line(call.method, _FRAME_LIMIT)}"
        spans = [Span(name, "strong")]
        if not is_task and call.canister != PROXY:  # its bytes wrap those of the call below
            spans.append(Span(legible.arguments(methods, call.method, call.arg, _VALUE_LIMIT)))
        if call.attached:
            spans.append(Span(f" with {count(call.attached, 'cycle')}", "value"))
        if depth > _DEEPEST:
            spans.append(Span(f" at depth {depth:,}", "faint"))
        line = _Line(spans, call.made, *self._totals[call], below="│  ")
        if depth:
            return line._replace(stem=_stem(depth - 1), branch="├─ ", below="│  │  ")
        if not is_task:
            spans.append(Span(f" from {self._names[call.caller]}", "faint"))
        return line

    def _body(self, call: Trace, depth: int) -> Iterator[_Line | _Subtree]:
        stem = _stem(depth)

        def aside(text: str, tone: Tone) -> _Line:
            return _Line([Span(text, tone)], stem=stem, branch="├─ ", below="│    ")

        if call.waits:
            yield aside(f"… waited {call._waited()}", "notice")
        if work := call.instructions - sum(it.instructions for it in call.executions):
            yield aside("○ the system's own work", "faint")._replace(instructions=work)
        for run in call.executions:
            yield _Line(
                self._verdict(run, call), run.at, run.instructions, None, stem, "├─ ", "│    "
            )
            yield from _details(run, f"{stem}│    ")
            yield from (_Subtree(it, depth + 1) for it in run.calls)
        placed = {made for run in call.executions for made in run.calls}
        yield from (_Subtree(it, depth + 1) for it in call.calls if it not in placed)
        # An outcall's transform prints, and is none of the executions.
        in_executions = Counter(text for run in call.executions for text in run.prints)
        for text in (Counter(call.prints) - in_executions).elements():
            yield from _quote("log: ", text, "value", f"{stem}│    ")
        yield from self._ending(call, stem)

    def _verdict(self, run: Execution, call: Trace) -> list[Span]:
        kind = run.kind.removeprefix("non replicated ")
        if run.canister != call.canister:
            kind += f" of {self._names[run.canister]}"
        if run.failed:
            spans = [Span(f"✗ {kind} failed, rolled back", "bad")]
        elif run.committed:
            spans = [Span("● ", "good"), Span(f"{kind} committed")]
        else:
            spans = [Span(f"○ {kind}")]
        facts = [f"over {run.rounds:,} rounds"] * (run.rounds > 1)
        if run.committed and run.pages.changed:
            facts.append(f"{count(run.pages.changed, 'page')} changed")
        if 0 < run.pages.instructions <= run.instructions:
            facts.append(f"{run.pages.instructions / run.instructions:.0%} page charges")
        return [*spans, *(Span(f", {it}", "faint") for it in facts)]

    def _ending(self, call: Trace, stem: str) -> Iterator[_Line]:
        if reject := call.reject:
            code = " ".join(filter(None, [reject.code.name, reject.error_code]))
            spans = [Span(f"← rejected {code}", "bad")]
        elif call.reply is None:
            spans = [Span("… unanswered", "notice")]
        elif call.caller == MANAGEMENT or call.canister == PROXY:
            spans = [Span("← done", "good")]
        else:
            methods = call._glossary.methods(call.canister)
            value = legible.results(methods, call.method, call.reply, _VALUE_LIMIT)
            spans = [Span("← ", "good"), Span(value)]
        if call.refund:
            spans.append(Span(f" with {count(call.refund, 'cycle')} refunded", "value"))
        yield _Line(spans, call.answered, stem=stem, branch="└─ ", below="     ")
        traps = (it.trap[:_FRAME_LIMIT] for it in call.executions if it.trap)
        if reject and not any(it in reject.message for it in traps):
            yield from _quote("", legible.without_advice(reject.message), "bad", f"{stem}     ")
        if call.hint:
            yield from _quote("hint: ", call.hint, "notice", f"{stem}     ")


def _stem(depth: int) -> str:
    return "│  " * min(depth, _DEEPEST)


def _details(run: Execution, stem: str) -> Iterator[_Line]:
    for text in run.prints:
        yield from _quote("log: ", text, "value", stem)
    if run.trap:
        yield from _quote("", legible.without_advice(run.trap), "bad", stem)
    for frame in run.backtrace:
        yield _Line([Span(f"at {legible.line(frame, _FRAME_LIMIT)}", "faint")], stem=f"{stem}  ")


def _quote(label: str, text: str, tone: Tone, stem: str) -> Iterator[_Line]:
    """Each of its lines stays inside the tree, so that none can pass for a line of the tree."""
    lines = text.rstrip("\n").split("\n")
    if (more := len(lines) - 2 * _LINES_AT_EACH_END) > 1:  # a traceback ends with its cause
        lines[_LINES_AT_EACH_END:-_LINES_AT_EACH_END] = [f"…[{more:,} more lines]"]
    blank = " " * len(label)
    for number, line in enumerate(lines):
        spans = [Span(legible.text(line, _LINE_LIMIT).expandtabs(4), tone)]
        yield _Line(spans, stem=stem, branch=blank if number else label, below=blank)
