"""What a run of pytest has found about budgets, over all its tests and processes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cannery.errors import ProjectError
from cannery.files import shown
from cannery.testing.budgets import file
from cannery.testing.budgets.verdicts import Flow, differences

ADVICE = "`cannery test --accept-budgets`, or pytest's --cannery-accept-budgets, records"


class Books:
    def __init__(self) -> None:
        self.flows: defaultdict[Path, dict[tuple[str, str], Flow]] = defaultdict(dict)
        self.unjudged = 0
        self.problems: set[str] = set()

    def enter(self, path: Path, flow: Flow) -> None:
        self.flows[path][flow.test, flow.name] = flow

    def plain(self) -> dict[str, Any]:
        flows = [{"file": str(path), **it.plain()} for path, it in self._in_order()]
        return {"flows": flows, "unjudged": self.unjudged, "problems": sorted(self.problems)}

    def add(self, plain: dict[str, Any]) -> None:
        for flow in plain["flows"]:
            self.enter(Path(flow["file"]), Flow.from_plain(flow))
        self.unjudged += plain["unjudged"]
        self.problems.update(plain["problems"])

    def accept(self) -> None:
        for path, flows in self.flows.items():
            try:
                with file.editing(path) as budgets:
                    for flow in flows.values():
                        recorded = budgets.tests.setdefault(flow.test, {})
                        if flow.cost:
                            recorded[flow.name] = flow.cost
                        else:
                            recorded.pop(flow.name, None)
            except ProjectError as error:
                self.problems.add(str(error))
            except OSError as error:
                self.problems.add(f"Cannot write {shown(path)}: {error.strerror}.")

    def summary(self, *, is_accepted: bool) -> Iterator[str]:
        flows = [it for _, it in self._in_order()]
        verdicts = Counter(it.verdict for it in flows)
        if is_accepted:
            notable = [it for it in flows if it.cost != it.budget]
        else:
            notable = [it for it in flows if it.verdict != "within"]
        if notable:
            yield differences(notable, with_tests=True)
        if flows:
            counts = ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items()))
            yield f"Flows: {counts}."
        if notable and not is_accepted:
            yield f"{ADVICE} the new figures."
        elif notable and not self.problems:
            yield f"Recorded in {', '.join(map(shown, self.flows))}."
        if self.unjudged:
            yield f"Flows not judged, since builds for coverage cost more: {self.unjudged}."
        yield from sorted(self.problems)

    def _in_order(self) -> Iterator[tuple[Path, Flow]]:
        for path, flows in sorted(self.flows.items()):
            yield from ((path, flows[key]) for key in sorted(flows))
