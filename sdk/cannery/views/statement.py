"""Bills and projections as tables."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from cannery.network.bill import CYCLES_PER_XDR, Bill, Line, Tariff
from cannery.views.sheet import Row, Sheet, Span, Tone, count

if TYPE_CHECKING:
    from cannery.network.projection import Projection

_CANISTERS_SHOWN = 50
_NAME_LIMIT = 80


def draw_bill(bill: Bill) -> Sheet:
    lines, total = [it for it in bill.lines if it.fees or it.transfers], bill.total
    sheet = Sheet(left_columns=1)
    subject = "The call" if bill.seconds is None else f"A period of {_duration(bill.seconds)}"
    verb = "would cost" if bill._paid else "cost"
    about = "about " * bill.is_estimate
    sheet.say(f"{subject} {verb} {about}{count(total, 'cycle')} ({_xdr(total)} XDR){_where(bill)}.")
    if not lines:
        if bill.seconds is None and not bill.lines:
            sheet.say("No canister has paid for it. Queries are free.", "faint")
        return sheet

    def add(label: str, cycles: int, tone: Tone = "plain", *, is_fee: bool = True) -> None:
        figure = f"{cycles:,}" if is_fee else f"{cycles:+,}"
        share = _share(cycles / total) if is_fee and total > 0 else ""
        sheet.rows.append(Row([Span(label, tone), Span(figure, tone), Span(share, "faint")]))

    has_many_tariffs = len({it.tariff for it in lines}) > 1
    sheet.say()
    sheet.rows.append(Row([Span(it, "faint") for it in ("", "cycles", "share" * (total > 0))]))
    for line in lines[:_CANISTERS_SHOWN]:
        where = f" ({_subnet(line.tariff)})" * has_many_tariffs
        add(line.name[:_NAME_LIMIT] + where, line.total, "strong")
        for kind, cycles in line.fees.items():
            add(f"  {kind.replace('_', ' ')}", cycles)
        if line.transfers:
            add("  transfers", line.transfers, "value", is_fee=False)
            add("  change in balance", line.change, "value", is_fee=False)
    if rest := lines[_CANISTERS_SHOWN:]:
        add(count(len(rest), "more canister"), sum(it.total for it in rest), "strong")
    if len(lines) > 1:
        add("All canisters", total, "strong")
        for kind, cycles in bill.fees.items():
            add(f"  {kind.replace('_', ' ')}", cycles)
    return sheet


def draw_projection(projection: "Projection") -> Sheet:
    bill, rate, lines = projection.bill, projection.rate, projection.lines
    unit = "call" if bill.seconds is None else "such period"
    pace = "At this pace" if rate is None else f"At {rate:,.12g} {unit}{'s' * (rate != 1)} a day"
    month = f"{count(projection.per_month, 'cycle')} ({_xdr(projection.per_month)} XDR)"
    sheet = Sheet(left_columns=1)
    sheet.say(f"{pace}, a month costs {month}{_where(bill)}.")
    if not lines:
        return sheet

    columns: dict[str, Callable[[Any], str]] = {
        "work a day": lambda its: f"{sum(it.work_per_day for it in its):,}",
        "idle a day": lambda its: f"{sum(it.idle_per_day for it in its):,}",
        "cycles a month": lambda its: f"{sum(it.per_month for it in its):,}",
        "XDR": lambda its: _xdr(sum(it.per_month for it in its)),
    }

    def add(name: str, its: Sequence[object], days: float | None, tone: Tone = "plain") -> None:
        figures = (Span(figure(its), tone) for figure in columns.values())
        sheet.rows.append(Row([Span(name[:_NAME_LIMIT], "strong"), *figures, _frozen_in(days)]))

    sheet.say()
    sheet.rows.append(Row([Span(it, "faint") for it in ("", *columns, "frozen in")]))
    for line in lines[:_CANISTERS_SHOWN]:
        add(line.name, [line], line.days_until_frozen)
    if len(lines) > 1:
        name = "All canisters" if len(lines) <= _CANISTERS_SHOWN else f"All {len(lines):,}"
        add(name, lines, projection.days_until_frozen, "strong")
    busy = [it.name for it in lines[:_CANISTERS_SHOWN] if it.has_tasks]
    if busy and bill.seconds is None:
        sheet.say()
        sheet.say(
            f"This leaves out the heartbeats and timers of {', '.join(busy)}. A period's bill "
            "has them, as `cannery bill --idle` does.",
            "notice",
        )
    return sheet


def _where(bill: Bill) -> str:
    lines: list[Line] = bill.lines
    tariffs = {it.tariff for it in lines}
    if len(tariffs) == 1:
        return f" on {_subnet(lines[0].tariff)}, at the prices of {lines[0].tariff.profile}"
    return f" at the prices of {lines[0].tariff.profile}" if lines else ""


def _subnet(tariff: Tariff) -> str:
    return "a system subnet" if tariff.kind == "system" else count(tariff.nodes, "node")


def _xdr(cycles: int) -> str:
    """Three digits that count, and never an exponent."""
    amount = Decimal(cycles) / CYCLES_PER_XDR
    return f"{amount:,.{max(2, 2 - amount.adjusted())}f}" if cycles else "0"


def _share(part: float) -> str:
    return "<0.1%" if 0 < part < 0.001 else f"{part:.1%}"


def _frozen_in(days: float | None) -> Span:
    if days is None:
        return Span("never", "faint")
    text = _duration(days * 86_400) if days < 100 else f"{days:,.0f} days"
    return Span(text if days else "now", "bad" if days < 30 else "plain")


def _duration(seconds: float) -> str:
    for unit, length in ("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1):
        if seconds >= length:
            figure = f"{seconds / length:,.1f}".removesuffix(".0")
            return f"{figure} {unit}{'s' * (figure != '1')}"
    return "under a second"
