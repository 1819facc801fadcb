"""`cannery fuzz` as a campaign."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from hypothesis.configuration import set_hypothesis_home_dir

from cannery.errors import UsageError
from cannery.flow.hosts import Host, from_json, to_json
from cannery.flow.values import Value
from cannery.network.outcalls import HttpFailure
from cannery.testing.builds import Builds
from cannery.testing.campaigns import shipment
from cannery.testing.campaigns.parts import seeds_of
from cannery.testing.fuzzer import Finding, Fuzzer
from cannery.testing.project import deploy_project
from cannery.testing.sandbox import Sandbox
from cannery.testing.steps import Advance, Call, Step
from cannery.testing.subject import Subject
from cannery_emulator.paths import cache_dir


@dataclass(frozen=True)
class Brief:
    canister: str
    methods: list[str] | None
    runs: int
    steps: int
    max_instructions: int
    upgrades: bool

    def subject(self, source: Builds | Path, seed: int, warn: Callable[[str], None]) -> Subject:
        """A canister of a project comes with all the others, which it may call."""
        set_hypothesis_home_dir(cache_dir() / "hypothesis")  # and not in the working folder
        net = Sandbox(lambda: _as_project(source), seed=seed)
        net.mock_http(lambda _: HttpFailure("`cannery fuzz` makes no HTTPS requests."))
        if isinstance(source, Path):
            canister = net.deploy(source)
        else:
            canister = deploy_project(net, source, warn)[self.canister]
        return Subject(canister, methods=self.methods, upgrade=self.upgrades)


def merge(by_seed: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each bug once, in the order in which they were first found, by its shortest run."""
    best: dict[str, dict[str, Any]] = {}
    for finding in (it for result in by_seed for it in result["findings"]):
        known = best.setdefault(bug := finding.pop("bug"), finding)
        best[bug] = min(known, finding, key=lambda it: len(it["steps"]))
    return list(best.values())


def _as_project(source: Builds | Path) -> Builds:
    if isinstance(source, Path):
        raise UsageError("A module that is fuzzed alone has no project.")
    return source


def _fuzz(files: Value, test: Value, part: Value) -> Value:
    """`files` is a project, or else a module."""
    brief, folder = Brief(**from_json(test)), Path(mkdtemp())
    source: Builds | Path = folder / f"{brief.canister}.wasm"
    if isinstance(source, Path) and files.kind == "blob":
        source.write_bytes(files.read())
    else:
        source = shipment.unpack(files, folder)
    warnings.simplefilter("ignore")  # The command has given them once.
    results = []
    for seed in seeds_of(part):
        subject = brief.subject(source, seed, lambda _: None)
        fuzzer = Fuzzer(subject, brief.max_instructions)
        found = fuzzer.findings(brief.runs, brief.steps, seed)
        findings = [{**_told(subject, it), "seed": seed} for it in found]
        results.append({"calls": fuzzer.calls, "findings": findings})
    return to_json(results)


def _told(subject: Subject, finding: Finding) -> dict[str, Any]:
    repeated = f", {finding.repeats:,} times" if finding.repeats > 1 else ""
    return finding._asdict() | {
        "bug": repr(finding.bug),
        "steps": [_step(subject, it) for it in finding.steps],
        "story": f"{subject.tell(finding.steps)}{repeated}",
    }


def _step(subject: Subject, step: Step) -> dict[str, Any]:
    match step:
        case Call(caller, method):
            argument = {"candid": subject.argument_text(step), "hex": subject.encode(step).hex()}
            return {"step": "call", "caller": str(caller), "method": method, **argument}
        case Advance(seconds):
            return {"step": "advance", "seconds": seconds}
    return {"step": "upgrade"}


FUZZ = Host("fuzz", _fuzz, is_isolated=True)
