"""The search, on the fixed Rust vault of examples/bugs."""

from pathlib import Path

import pytest

from cannery import Network
from cannery.testing import explore

BUGS = Path(__file__).parents[2] / "examples" / "bugs"


@pytest.mark.benchmark(group="four withdrawals under all faults: 2,000 schedules a second")
def test_schedules(benchmark, capsys, cargo_env, monkeypatch):
    monkeypatch.chdir(BUGS)
    monkeypatch.setenv("CARGO_TARGET_DIR", cargo_env["CARGO_TARGET_DIR"])
    net = Network()
    ledger = net.deploy("ledger")
    vault = net.deploy("double_withdrawal_fixed", ledger.id)

    def search():
        return explore(
            net,
            lambda: [vault.withdraw.submit(25) for _ in range(4)],
            invariant=lambda: ledger.paid() <= 100,
            faults={"reject", "timeout", "trap"},
        )

    report = benchmark.pedantic(search, rounds=3)
    rate = report.schedules / benchmark.stats["median"]
    benchmark.extra_info["schedules_per_second"] = rate
    with capsys.disabled():
        print(f"\n{report.schedules:,} schedules in {report.steps:,} steps: {rate:,.0f} a second")
