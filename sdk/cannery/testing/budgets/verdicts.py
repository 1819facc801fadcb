"""Sets what flows cost beside their budgets."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

from cannery.testing.budgets.file import Cost
from cannery.views.sheet import Row, Sheet, Span
from cannery_emulator import legible

Verdict = Literal["over", "under", "within", "new", "gone"]


@dataclass(frozen=True)
class Flow:
    test: str
    name: str
    budget: Cost | None
    cost: Cost | None
    tolerance_percent: float

    @property
    def verdict(self) -> Verdict:
        if self.budget is None or self.cost is None:
            return "new" if self.cost else "gone"
        verdicts = set(map(self.judge, self.budget, self.cost))
        return "over" if "over" in verdicts else "under" if "under" in verdicts else "within"

    def judge(self, budget: int, cost: int) -> Verdict:
        """In exact arithmetic, so that a rise of just the tolerance passes."""
        if abs(cost - budget) * 100 <= budget * Fraction(str(self.tolerance_percent)):
            return "within"
        return "over" if cost > budget else "under"

    def plain(self) -> dict[str, Any]:
        return {
            "test": self.test,
            "name": self.name,
            "verdict": self.verdict,
            "budget": self.budget and self.budget._asdict(),
            "cost": self.cost and self.cost._asdict(),
            "tolerance_percent": self.tolerance_percent,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Flow":
        budget, cost = (plain[it] and Cost(**plain[it]) for it in ("budget", "cost"))
        return cls(plain["test"], plain["name"], budget, cost, plain["tolerance_percent"])


def differences(flows: Iterable[Flow], *, with_tests: bool) -> str:
    rows = [["Flow", "", "Budget", "Now", "Change", "", "Test"]]
    for flow in flows:
        for place, measure in enumerate(Cost._fields):
            budget, cost = (it[place] if it else None for it in (flow.budget, flow.cost))
            figures = ["-" if it is None else f"{it:,}" for it in (budget, cost)]
            change = ["", flow.verdict]
            if budget is not None and cost is not None:
                change = [_change(budget, cost), flow.judge(budget, cost).replace("within", "")]
            name, test = ("" if place else legible.line(it, 120) for it in (flow.name, flow.test))
            rows.append([name, measure, *figures, *change, test])
    lines = (Row([*map(Span, cells)], [Span(test * with_tests)]) for *cells, test in rows)
    return Sheet(list(lines), left_columns=2).text()


def _change(budget: int, cost: int) -> str:
    return f"{(cost - budget) / budget:+,.2%}" if budget else f"{cost:+,}"
