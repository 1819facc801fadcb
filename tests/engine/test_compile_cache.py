"""Compiled code on disk. Each deploy is in a process of its own, which has none in memory."""

import os
import subprocess
import sys

import pytest

from support.wat import canister, data, query

SCRIPT = """
import sys, cannery
net = cannery.Network()
print(*(net.query(net.deploy(path), "say").decode() for path in sys.argv[1:]))
"""
FORKING = """
import os, signal, sys, cannery
for path in sys.argv[1:]:
    net = cannery.Network()
    print(net.query(net.deploy(path), "say").decode(), flush=True)
    if child := os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    signal.alarm(60)  # so that a child that hangs is not left behind
"""


def saying(text, length=3, **options):
    reply = query("say", f"(call $reply (iN.const 0) (iN.const {length}))")
    return canister(reply, data(0, text), **options)


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def say(cache, write):
    def say(*modules, script=SCRIPT):
        paths = [write(f"{number}.wasm", module) for number, module in enumerate(modules)]
        env = {**os.environ, "CANNERY_CACHE_DIR": str(cache)}
        command = [sys.executable, "-c", script, *paths]
        return subprocess.check_output(command, env=env, text=True, timeout=120).split()

    return say


def entries(cache):
    """An entry is replaced whole, so its inode tells whether it was written again."""
    return {path: path.stat().st_ino for path in (cache / "code").iterdir()}


def test_another_process_reuses_the_code_even_with_other_data(cache, say):
    assert say(saying("one")) == ["one"]
    first = entries(cache)
    assert len(first) == 1
    assert say(saying("one"), saying("two", pages=2, candid="service : {}")) == ["one", "two"]
    assert entries(cache) == first


def test_modules_that_behave_differently_share_nothing(cache, say):
    def passive(text):
        body = "(memory.init 0 (i32.const 0) (i32.const 0) (i32.const 3))"
        reply = "(call $reply (i32.const 0) (i32.const 3))"
        return canister(query("say", body, reply), f'(data "{text}")')

    modules = (
        saying("one"),
        saying("one", 2),
        saying("one", wasm64=True),
        saying("one", pages="1 1"),
    )
    assert say(*modules, passive("abc"), passive("xyz")) == [
        "one",
        "on",
        "one",
        "one",
        "abc",
        "xyz",
    ]
    assert len(entries(cache)) == 6


def test_a_damaged_entry_is_compiled_again(cache, say):
    say(saying("one"))
    (entry,) = entries(cache)
    good = entry.read_bytes()
    middle = len(good) // 2
    for damaged in (
        b"",
        good[:middle],
        good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :],
    ):
        entry.write_bytes(damaged)
        assert say(saying("one")) == ["one"]
        assert entry.read_bytes() == good


def test_a_forked_process_can_compile(say):
    assert say(saying("one"), saying("two", 2), script=FORKING) == ["one", "tw"]


def test_a_cache_that_cannot_be_written_is_done_without(cache, say):
    cache.write_text("a file, where a folder should be")
    assert say(saying("one")) == ["one"]
