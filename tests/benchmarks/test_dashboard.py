"""The dashboard with 10,000 canisters and 100,000 calls behind it, beside a nearly empty network.

`CANNERY_BENCH_SCALE=0.01` makes it a hundredth of the size, to see that it runs.
"""

import os
import re
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import pytest

from cannery_emulator import _native, control
from support.node import chromium
from support.served import serving
from support.tally import eventually

COUNTER = Path(__file__).with_name("counter.wat")
SCALE = float(os.environ.get("CANNERY_BENCH_SCALE", "1"))
SIZES = {"empty": (1, 1), "full": (int(10_000 * SCALE), int(100_000 * SCALE))}
CLIENTS = 32

# What each view asks the network for, and an element that it has once it is drawn.
VIEWS = {
    "network": (["clock", "network", "calls?limit=6"], "", ".chain"),
    "canisters": (["canisters"], "canisters", ".pager"),
    "search": (["canisters?search={canister}"], "canisters?search={canister}", ".pager"),
    "canister": (
        ["canister?canister={canister}", "calls?canister={canister}&limit=8"],
        "canister?canister={canister}",
        "form.method",
    ),
    "calls": (["calls"], "calls", "tbody"),
    "call": (["call?name={call}"], "call?name={call}", ".bill"),
}


def totals(served):
    return served.ask("network")["subnets"][0]["totals"]


def resident_mib(served):
    status = control.status(served.folder)
    pids = {"supervisor": status["pid"], "replica": status["subnets"][0]["pid"]}
    texts = {name: Path(f"/proc/{pid}/status").read_text() for name, pid in pids.items()}
    return {name: int(re.search(r"VmRSS:\s*(\d+)", it)[1]) >> 10 for name, it in texts.items()}


@pytest.fixture(scope="module", params=SIZES)
def network(request, tmp_path_factory):
    """The network, what fills in `VIEWS`, and its processes' memory at each stage."""
    canisters, calls = SIZES[request.param]
    module = _native.assemble_wat(COUNTER.read_text(), COUNTER)
    with serving(tmp_path_factory.mktemp("bench")) as served, ThreadPoolExecutor(CLIENTS) as pool:
        counters = list(pool.map(lambda _: served.net.deploy(module), range(canisters)))
        memory = {f"canisters: {canisters:,}": resident_mib(served)}
        turns, step = cycle(counters), max(calls // 4, 1)
        for made in range(step, calls + 1, step):
            # They are not waited for one by one, as checking certificates would take minutes.
            wanted = totals(served)["replies"] + step
            deque(pool.map(lambda it: it.increment.submit(), islice(turns, step)), maxlen=0)
            eventually(lambda wanted=wanted: totals(served)["replies"] == wanted)
            memory[f"calls: {made:,}"] = resident_mib(served)
        [last] = served.ask("calls", limit=1)["calls"]
        yield served, {"canister": last["canister"], "call": last["id"]}, memory


@pytest.mark.parametrize("view", [*VIEWS, "metrics"])
def test_answers(benchmark, network, view):
    served, names, _ = network
    benchmark.group = f"dashboard: the answers for {view}"
    questions = [f"dashboard/api/{it}" for it in VIEWS[view][0]] if view in VIEWS else [view]

    def ask():
        return {served.http.get(f"/_/{it.format(**names)}").status_code for it in questions}

    assert benchmark.pedantic(ask, rounds=50, warmup_rounds=2) == {200}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.mark.parametrize("view", VIEWS)
def test_drawn(benchmark, network, browser, view):
    """From a blank tab, so it includes loading the page's files."""
    served, names, _ = network
    benchmark.group = f"dashboard: {view}, loaded and drawn in Chromium"
    _, address, drawn = VIEWS[view]

    def load():
        browser.open(f"{served.url}/_/dashboard#/{address.format(**names)}")
        return browser.text(drawn)

    assert benchmark.pedantic(load, setup=lambda: browser.open("about:blank"), rounds=7)
    browser.open("about:blank")


def test_memory(network, capsys):
    served, _, memory = network
    stages = memory | {"after the views": resident_mib(served)}
    assert totals(served)["rejects"] == 0
    with capsys.disabled():
        for stage, held in stages.items():
            print(f"\n{stage:20} {', '.join(f'{k} {v} MiB' for k, v in held.items())}", end="")
