"""Recent calls, one to a line."""

from datetime import UTC, datetime

from cannery.network.glossary import Glossary
from cannery.views.sheet import Row, Sheet, Span, count
from cannery_emulator import legible
from cannery_emulator.traces import Document
from cannery_emulator.values import Principal

_ID_DIGITS = 8
_METHOD_LIMIT = 60


def draw(calls: list[Document], glossary: Glossary) -> Sheet:
    """The newest goes last, where a terminal shows it."""
    names = glossary.names(Principal(it["canister"]) for it in calls)
    titles = [Span(it, "faint") for it in ("id", "time (UTC)", "kind", "instructions", "cycles")]
    sheet = Sheet([Row(titles)], left_columns=3, dispensable=[1])
    for call in reversed(calls):
        cells = [
            Span(_short_id(call["request_id"], call["id"]), "value"),
            Span(_time(call["time_ns"])),
            Span(call["kind"]),
            *(
                Span("-" if it is None else f"{it:,}")
                for it in (call["instructions"], call["cycles"])
            ),
        ]
        method = legible.line(call["method"], _METHOD_LIMIT)
        rest = [Span(f"{names[Principal(call['canister'])]}.{method}", "strong")]
        if made := (call["calls"] or 1) - 1:
            rest.append(Span(f" and {count(made, 'more call')}", "faint"))
        if call["outcome"] == "rejected":
            rest.append(Span(f" rejected {call['error_code'] or ''}", "bad"))
        elif call["outcome"] == "open":
            rest.append(Span(" unanswered", "notice"))
        sheet.rows.append(Row(cells, rest, hanging="  "))
    return sheet


def identify(document: Document, glossary: Glossary) -> str:
    """Which call a trace document is of."""
    root = document["calls"][0] if document["calls"] else {}
    words = [f"Call {_short_id(document['request_id'], root.get('id', ''))}"]
    if root.get("made"):
        [name] = glossary.names([Principal(root["canister"])]).values()
        words.append(f"to {legible.line(name + '.' + root['method'], 2 * _METHOD_LIMIT)}")
        words.append(f"at {_time(root['made']['time_ns'])} UTC")
    return " ".join(words) + "."


def _short_id(request_id: str | None, call_id: str) -> str:
    return request_id[:_ID_DIGITS] if request_id else call_id


def _time(time_ns: int) -> str:
    return f"{datetime.fromtimestamp(time_ns // 10**9, UTC):%Y-%m-%d %H:%M:%S}"
