"""What a call costs the host under profiling and under coverage, beside the same call unwatched."""

from contextlib import ExitStack

import pytest

from cannery import Network
from cannery.testing import Coverage
from support.canisters import SOURCES

CALLS = {"collatz": ("walk", 27), "grades": ("record", 60)}


@pytest.mark.parametrize("watch", ["unwatched", "profiling", "coverage"])
@pytest.mark.parametrize("name", CALLS)
def test_a_watched_call(benchmark, monkeypatch, cargo_env, name, watch):
    monkeypatch.chdir(SOURCES / "observed")
    monkeypatch.setenv("CARGO_TARGET_DIR", cargo_env["CARGO_TARGET_DIR"])
    benchmark.group, net, (method, number) = name, Network(query_cache_mib=0), CALLS[name]
    with ExitStack() as stack:
        if watch == "coverage":
            stack.enter_context(Coverage())
        call = net.deploy(name)[method].call
        if watch == "profiling":
            stack.enter_context(net.profiling())
        last = benchmark.pedantic(call, (number,), rounds=200, warmup_rounds=5)
        benchmark.extra_info["instructions"] = last.instructions
