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
    sheet = Sheet([Row(titles)], left_columns=3)
    for call in reversed(calls):
        cells = [
            Span(call["request_id"][:_ID_DIGITS] if call["request_id"] else call["id"], "value"),
            Span(f"{datetime.fromtimestamp(call['time_ns'] // 10**9, UTC):%m-%d %H:%M:%S}"),
            Span(call["kind"]),
            Span(f"{call['instructions']:,}"),
            Span(f"{int(call['cycles']):,}"),
        ]
        method = legible.line(call["method"], _METHOD_LIMIT)
        rest = [Span(f"{names[Principal(call['canister'])]}.{method}", "strong")]
        if made := call["calls"] - 1:
            rest.append(Span(f" and {count(made, 'more call')}", "faint"))
        if call["outcome"] == "rejected":
            rest.append(Span(f" rejected {call['error_code'] or ''}", "bad"))
        elif call["outcome"] == "open":
            rest.append(Span(" unanswered", "notice"))
        sheet.rows.append(Row(cells, rest, hanging="  "))
    return sheet
