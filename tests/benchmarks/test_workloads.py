"""The IC paper's workloads, and CPython, each beside the same code with no metering."""

import ctypes
import itertools
import subprocess
import sys
from pathlib import Path

import pytest
import wasmtime

from cannery import Network
from cannery.compiler.canister import compile_canister
from support.canisters import SOURCES, build_rust
from support.wat import numbers, words

FIBONACCI = """
    from cannery.cdk import nat32, update

    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    @update
    def run() -> nat32:
        return fibonacci(20)
"""
RUN_BY = pytest.mark.parametrize("run_by", ["native", "canister"])


@pytest.fixture
def work(run_by, cargo_env):
    """A function of `tests/canisters/rust/workloads`, by its name."""
    if run_by == "canister":
        net = Network()
        canister = net.deploy(build_rust("workloads", cargo_env), cycles=10**18)
        return lambda name, value: numbers(net.update(canister, name, words(value)))[0]

    target = Path(cargo_env["CARGO_TARGET_DIR"])
    build = ["cargo", "build", "--release", "--locked", "--package", "workloads"]
    subprocess.run([*build, "--target-dir", target], cwd=SOURCES / "rust", check=True)
    suffix = "dylib" if sys.platform == "darwin" else "so"
    library = ctypes.CDLL(target / "release" / f"libworkloads.{suffix}")
    return lambda name, value: library[name](ctypes.c_uint64(value))


@pytest.mark.benchmark(group="primes up to 50,000: at most 1.17x native")
@RUN_BY
def test_primes(benchmark, work):
    assert benchmark.pedantic(work, ("count_primes", 50_000), rounds=10) == 5133


@pytest.mark.benchmark(group="read 50 MB: at most 4x native")
@RUN_BY
def test_read(benchmark, work):
    rounds = {"rounds": 100, "warmup_rounds": 2}
    assert benchmark.pedantic(work, ("read_memory", 0), **rounds) == 6_250_000


@pytest.mark.benchmark(group="write 50 MB, with the commit: at most 7x native")
@RUN_BY
def test_write(benchmark, work):
    values = itertools.count(2)
    benchmark.pedantic(lambda: work("write_memory", next(values)), rounds=100, warmup_rounds=2)
    assert work("read_memory", 0) == 6_250_000 * (next(values) - 1)


def uninstrumented(wasm):
    """The `wasmtime` package runs it, with the little of `ic0` that it takes."""
    store, reply = wasmtime.Store(), []
    module = wasmtime.Module(store.engine, wasm)
    served = {
        "msg_arg_data_size": lambda: 6,
        "msg_arg_data_copy": lambda to, *_: memory.write(store, b"DIDL\0\0", to) and None,
        "msg_reply_data_append": lambda at, size: reply.append(memory.read(store, at, at + size)),
    }

    def function(wanted):
        idle = (lambda *_: 0) if wanted.type.results else (lambda *_: None)
        return wasmtime.Func(store, wanted.type, served.get(wanted.name, idle))

    exports = wasmtime.Instance(store, module, list(map(function, module.imports))).exports(store)
    memory = exports["memory"]

    def run():
        exports["canister_update run"](store)
        return int.from_bytes(reply.pop()[-4:], "little")

    return run


@pytest.mark.benchmark(group="CPython fib(20): at most 1.6x the uninstrumented module")
@pytest.mark.parametrize("is_metered", [False, True], ids=["uninstrumented", "metered"])
def test_cpython(benchmark, write, is_metered):
    wasm = compile_canister(write("main.py", FIBONACCI))
    run = Network().deploy(wasm).run if is_metered else uninstrumented(wasm)
    assert benchmark.pedantic(run, rounds=500, warmup_rounds=20) == 6765
