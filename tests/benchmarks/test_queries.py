"""The query cache, and a canister's first query."""

import itertools
import random
from functools import partial
from pathlib import Path

import pytest

from cannery import Network, Principal
from cannery.compiler.canister import compile_canister
from cannery_emulator import _native
from support.canisters import build_rust

ACCOUNTS, FOLLOWERS, POSTS, REQUESTS = 1000, 10, 0.01, 5000
TEXT = "a hundred characters".ljust(100, ".")
EXAMPLE = Path(__file__).parents[2] / "examples/retwis/user.py"


@pytest.mark.benchmark(group="a first query to a canister whose code is cached: under 2 ms")
@pytest.mark.parametrize("is_first", [False, True], ids=["warm", "first"])
def test_first_query(benchmark, template_project, is_first):
    kv = Network(query_cache_mib=0).deploy(template_project / ".cannery/artifacts/hello.wasm")
    kv.insert("a", 1)
    evict = _native.evict_instances if is_first else None
    assert benchmark.pedantic(lambda: kv.lookup("a"), setup=evict, rounds=200) == 1


def followers_of(rng):
    """Each account has ten, drawn evenly from the others."""
    steps = range(1, ACCOUNTS)
    return [
        [(own + it) % ACCOUNTS for it in rng.sample(steps, FOLLOWERS)] for own in range(ACCOUNTS)
    ]


def in_python(net, followers, _):
    """The accounts of `examples/retwis`, each as a way to post and a way to read."""
    module = compile_canister(EXAMPLE)
    users = [net.deploy(module, f"user {it}") for it in range(ACCOUNTS)]
    for user, theirs in zip(users, followers, strict=True):
        for follower in theirs:
            users[follower].follow(user.id)
    return [(it.create_post, partial(it.get_timeline, 10)) for it in users]


def in_rust(net, followers, cargo_env):
    ids = [Principal.from_bytes(it.to_bytes(8) + b"\1\1") for it in range(1000, 1000 + ACCOUNTS)]
    module = build_rust("timeline", cargo_env)
    users = [
        net.deploy(module, [ids[it] for it in theirs], canister_id=own)
        for own, theirs in zip(ids, followers, strict=True)
    ]
    return [(it.post, it.timeline) for it in users]


@pytest.mark.parametrize("cache_mib", [0, 200])
@pytest.mark.parametrize("language", [in_python, in_rust])
def test_retwis(benchmark, cargo_env, figure, language, cache_mib):
    """Those who read their last ten posts, and those who post, are drawn by Zipf's law."""
    benchmark.group = f"5,000 ReTwis requests {language.__name__}: the cache at least 3x as fast"
    rng, net = random.Random(1), Network(query_cache_mib=cache_mib)
    accounts = language(net, followers_of(rng), cargo_env)
    for post, _ in accounts:
        post(TEXT)
    popularity = list(itertools.accumulate(1 / rank for rank in range(1, ACCOUNTS + 1)))

    def requests():
        for post, read in rng.choices(accounts, cum_weights=popularity, k=REQUESTS):
            if rng.random() < POSTS:
                post(TEXT)
            else:
                assert read()[0]["text"] == TEXT

    requests()
    before = net.query_stats
    benchmark.pedantic(requests, rounds=5)
    hits, misses = net.query_stats.hits - before.hits, net.query_stats.misses - before.misses
    figure(f"ReTwis hit rate with {cache_mib} MiB", 100 * hits / (hits + misses), "%")
