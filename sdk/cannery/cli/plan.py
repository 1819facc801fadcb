"""Shows a deploy's plan, and asks whether to go ahead."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from cannery.cli.output import confirm, note, setting_text, size
from cannery.errors import CanneryError
from cannery.project.plan import Plan, Step
from cannery.project.site import Site
from cannery_emulator.values import Principal

_VERBS = {
    "installed": "install",
    "upgraded": "upgrade",
    "reinstalled": "reinstall",
    "unchanged": "keep",
}


@dataclass(frozen=True)
class Review:
    site: Site
    yes: bool
    allow_breaking: bool
    sync: bool

    def approve(self, plan: Plan) -> bool:
        """Raises unless the deploy may go ahead. The local network needs no approval."""
        if plan.bill is None:
            for step in plan.steps:
                for method, why in (step.breaks or {}).items():
                    note(f"Warning: clients of {step.release.name}'s {method} break: {why}.")
            return True
        if not (plan.create or plan.restart or any(map(self._has_work, plan.steps))):
            return True
        note(self.text(plan))
        self.check(plan)
        if wiped := [it.release.name for it in plan.steps if it.action == "reinstalled"]:
            confirm(f"Reinstalling wipes all the data of {', '.join(wiped)}.", yes=self.yes)
        else:
            confirm(f"This changes canisters on {self.site.url}.", yes=self.yes)
        return True

    def check(self, plan: Plan) -> None:
        if not (bill := plan.bill):
            return
        if (
            broken := [it.release.name for it in plan.steps if it.breaks]
        ) and not self.allow_breaking:
            raise CanneryError(
                f"The new Candid of {', '.join(broken)} would break its clients. Pass "
                "--allow-breaking to deploy it all the same. Nothing was changed."
            )
        if bill.balance is not None and bill.balance < bill.unpaid:
            raise CanneryError(
                f"This takes {bill.unpaid:,} cycles, and {bill.payer} has {bill.balance:,} on the "
                "cycles ledger. Send it more, or pass a lower --cycles. Nothing was changed."
            )

    def text(self, plan: Plan) -> str:
        where = f"{self.site.url}" if self.site.url else "the local network"
        lines = [
            f"Plan for {self.site.environment}, on {'mainnet at ' * self.site.is_mainnet}{where}"
        ]
        for name, canister in plan.restart.items():
            lines += [
                f"{name} ({canister})",
                "  start it, as an interrupted command left it stopped",
            ]
        selected = {it.release.name for it in plan.steps}
        for name in (it for it in plan.create if it not in selected):
            lines += [name, f"  {_creation(plan, name)}, and leave it empty"]
        for step in plan.steps:
            lines.append(step.release.name + (f" ({step.id})" if step.id else ""))
            lines += (f"  {it}" for it in self._tasks(plan, step))
        if (bill := plan.bill) and bill.balance is not None:
            lines.append(
                f"{bill.payer} pays {'up to ' * bool(bill.resumed)}{bill.due:,} cycles, of "
                f"{bill.balance:,} on the cycles ledger."
            )
        return "\n".join(lines)

    def data(self, plan: Plan) -> dict[str, Any]:
        bill, selected = plan.bill, {it.release.name: it for it in plan.steps}
        canisters = []
        for name in dict.fromkeys([*selected, *plan.create]):
            step = selected.get(name)
            canisters.append(
                {
                    "name": name,
                    "id": step.id if step else None,
                    "action": _VERBS[step.action if step else "unchanged"],
                    "module_hash": step.release.module_hash if step else None,
                    "settings": sorted(step.settings) if step else [],
                    "incompatible": step.breaks if step else {},
                    "deposit": bill.deposits.get(name) if bill else None,
                    "estimate": bill.installs.get(name) if bill else None,
                }
            )
        cost = bill and {"payer": bill.payer, "balance": bill.balance, "due": bill.due}
        where = {"environment": self.site.environment, "url": self.site.url}
        return {**where, "canisters": canisters, "restart": list(plan.restart), "ledger": cost}

    def _has_work(self, step: Step) -> bool:
        return step.action != "unchanged" or bool(step.settings) or self._syncs(step)

    def _syncs(self, step: Step) -> bool:
        return self.sync and bool((sync := step.release.canister.sync) and sync.steps)

    def _tasks(self, plan: Plan, step: Step) -> Iterator[str]:
        release = step.release
        if step.id is None:
            yield _creation(plan, release.name)
        for name, value in sorted(step.settings.items()):
            yield f"set {name} to {_setting(plan, name, value)}"
        if step.action == "unchanged":
            yield "keep its module"
        else:
            yield from _install(plan, step)
        if self._syncs(step):
            yield "run its sync steps"


def _creation(plan: Plan, name: str) -> str:
    if plan.bill is None:
        return "create it"
    if name in plan.bill.resumed:
        return (
            f"finish creating it with {plan.bill.deposits[name]:,} cycles, which are paid only once"
        )
    return f"create it with {plan.bill.deposits[name]:,} cycles, less the subnet's creation fee"


def _setting(plan: Plan, name: str, value: Any) -> str:
    if name == "environment_variables":  # their values may be secrets, and this may go to a log
        return ", ".join(f"{it['name']}=..." for it in value) or "none"
    text = setting_text(value)
    for new in plan.create:
        text = text.replace(str(Principal.named(new)), new)
    return text


def _install(plan: Plan, step: Step) -> Iterator[str]:
    release, wasm = step.release, step.release.module.wasm
    line = f"{_VERBS[step.action]} {sha256(wasm).hexdigest()[:12]} ({size(len(wasm))})"
    if step.status and step.action != "installed":
        line += f" in place of {step.status['module_hash'].hex()[:12]}"
    if plan.bill:
        line += f", for about {round(plan.bill.installs[release.name], -6):,} of its own cycles"
    yield line
    if step.status and step.action != "installed":
        runs = "running" in step.status["status"] or release.name in plan.restart
        yield "stop it for that, and start it again" if runs else "leave it stopped, as it is now"
    if step.action == "reinstalled":
        yield "WIPE ALL ITS DATA"
    if step.breaks is None:
        yield "its interface is not checked, as the old or the new module shows no Candid"
    yield from (f"BREAK clients of {name}: {why}" for name, why in (step.breaks or {}).items())
