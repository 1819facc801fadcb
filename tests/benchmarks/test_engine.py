"""Each group is named for its target, and holds the baseline that the target is set against."""

import itertools
import subprocess
import sys
from pathlib import Path

import pytest
import wasmtime

from cannery import Network

COUNTER = Path(__file__).with_name("counter.wat")
GIB_IN_PAGES = 16_384

update = pytest.mark.benchmark(group="an update: at most 1x the bare call")
large = pytest.mark.benchmark(group="an update with 1 GiB in use: at most 1.5x a small canister's")
undo = pytest.mark.benchmark(group="with 1 GiB in use: under 1 ms each")
relay = pytest.mark.benchmark(group="a call and reply between canisters: at most 3x an update")
command = pytest.mark.benchmark(group="cannery call: at most 3x importing typer")


@pytest.fixture
def net():
    with Network() as net:
        yield net


@pytest.fixture
def counter(net):
    return net.deploy(COUNTER)


@pytest.fixture
def large_counter(net, counter):
    counter.fill(GIB_IN_PAGES)
    net.advance(60)  # for the heap delta to be repaid
    return counter


@update
def test_bare_call(benchmark):
    """The `wasmtime` package calls the same counter, unmetered, with two Python host functions."""
    store = wasmtime.Store()
    module = wasmtime.Module(store.engine, COUNTER.read_text())
    imports = [wasmtime.Func(store, it.type, lambda *_: None) for it in module.imports]
    exports = wasmtime.Instance(store, module, imports).exports(store)
    benchmark(exports["canister_update increment"], store)
    assert any(exports["memory"].read(store, 8, 16))


def counts_up(benchmark, step):
    counts = [step()]  # the first call makes the instance, and would mislead the calibration
    benchmark(lambda: counts.append(step()))
    assert counts == list(range(counts[0], counts[0] + len(counts)))


@update
def test_update(benchmark, counter):
    counts_up(benchmark, counter.increment)


@large
def test_small_canister(benchmark, counter):
    counts_up(benchmark, counter.increment)


@large
def test_large_canister(benchmark, large_counter):
    counts_up(benchmark, large_counter.increment)


@undo
def test_fork_and_update(benchmark, net, large_counter):
    assert benchmark(lambda: net.fork().canister(large_counter).increment()) == 2


@undo
def test_undo_growth(benchmark, net, large_counter):
    """Each round but the first begins by taking the instance back to before it grew."""

    def grow_and_undo():
        with net.rollback():
            return large_counter.grow()

    assert benchmark(grow_and_undo) == 2


@relay
def test_plain_update(benchmark, counter):
    counts_up(benchmark, counter.increment)


@relay
def test_relayed_update(benchmark, net, counter):
    other = net.deploy(COUNTER)
    counts_up(benchmark, lambda: counter.relay(other.id))
    assert other.increment() > 1


@pytest.mark.benchmark(group="Network() and a deploy whose code is cached: under 20 ms")
def test_new_network_and_deploy(benchmark, template_project):
    module = template_project / ".cannery" / "artifacts" / "hello.wasm"
    Network().deploy(module)
    assert benchmark(lambda: Network().deploy(module)).lookup("a") is None


@command
def test_import_typer(benchmark):
    run = subprocess.run
    done = benchmark.pedantic(run, ([sys.executable, "-c", "import typer"],), rounds=20)
    assert done.returncode == 0


@command
def test_cannery_call(benchmark, cli, write):
    write("counter.wasm", bytes(wasmtime.wat2wasm(COUNTER.read_text())))
    step = "{type: pre-built, path: counter.wasm}"
    write("icp.yaml", f"canisters: [{{name: counter, build: {{steps: [{step}]}}}}]")
    cli("start", "--detach", "--port", 0)
    try:
        cli("deploy")
        counts = itertools.count(1)

        def call():
            assert cli("call", "counter", "increment").stdout == f"({next(counts)} : nat64)\n"

        benchmark.pedantic(call, rounds=20)
    finally:
        cli("stop")
