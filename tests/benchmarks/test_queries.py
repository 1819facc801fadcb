"""The query cache, and a canister's first query."""

import itertools
import random

import pytest

from cannery import Network, Principal
from cannery_emulator import _native
from support.canisters import build_rust

ACCOUNTS, FOLLOWERS, POSTS, REQUESTS = 1000, 10, 0.01, 10_000


@pytest.mark.benchmark(group="a first query to a canister whose code is cached: under 2 ms")
@pytest.mark.parametrize("is_first", [False, True], ids=["warm", "first"])
def test_first_query(benchmark, template_project, is_first):
    kv = Network(query_cache_mib=0).deploy(template_project / ".cannery/artifacts/hello.wasm")
    kv.insert("a", 1)
    evict = _native.evict_instances if is_first else None
    assert benchmark.pedantic(lambda: kv.lookup("a"), setup=evict, rounds=200) == 1


@pytest.mark.benchmark(group="10,000 ReTwis requests: the cache at least 3x as fast as none")
@pytest.mark.parametrize("cache_mib", [0, 200])
def test_retwis(benchmark, cargo_env, figure, cache_mib):
    """Readers, and those who post, are drawn by Zipf's law. Followers are drawn evenly."""
    rng, net = random.Random(1), Network(query_cache_mib=cache_mib)
    ids = [Principal.from_bytes(it.to_bytes(8) + b"\1\1") for it in range(1000, 1000 + ACCOUNTS)]
    module = build_rust("timeline", cargo_env)
    accounts = [net.deploy(module, rng.sample(ids, FOLLOWERS), canister_id=it) for it in ids]
    for account in accounts * 2:
        account.post("a hundred characters".ljust(100, "."))
    popularity = list(itertools.accumulate(1 / rank for rank in range(1, ACCOUNTS + 1)))

    def requests():
        for account in rng.choices(accounts, cum_weights=popularity, k=REQUESTS):
            if rng.random() < POSTS:
                account.post("a hundred more".ljust(100, "."))
            else:
                assert len(account.timeline()) > 1

    requests()
    before = net.query_stats
    benchmark.pedantic(requests, rounds=10)
    hits, misses = net.query_stats.hits - before.hits, net.query_stats.misses - before.misses
    figure(f"ReTwis hit rate with {cache_mib} MiB", 100 * hits / (hits + misses), "%")
