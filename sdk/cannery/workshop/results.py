"""What checking a module finds. The text may quote the module, so a page must escape it."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

Outcome: TypeAlias = Literal["passed", "failed", "error", "unfinished"]


@dataclass(frozen=True)
class CheckResult:
    name: str
    """The test's, as pytest gives it."""
    title: str
    """The first line of its docstring, for the student."""
    outcome: Outcome
    """`error` is an exception that the check did not expect. `unfinished` has no verdict, as when
    time ran out."""
    explanation: str = ""

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"


@dataclass(frozen=True)
class Report:
    lesson: str
    checks: tuple[CheckResult, ...]
    """Every one of the lesson's, in order."""

    @property
    def passed(self) -> bool:
        return all(it.passed for it in self.checks)

    def to_json(self) -> dict[str, Any]:
        checks = [asdict(it) for it in self.checks]
        return {"lesson": self.lesson, "passed": self.passed, "checks": checks}
