"""Generated modules, through validation, instrumentation and execution, against plain wasmtime."""

import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import wasmtime

from cannery import Network, Reject, UsageError
from cannery.flow import Runtime
from support.rust_clients import build_program

SMITH = Path(__file__).with_name("smith")
BLOCK_BYTES = 20_000
MESSAGES, MUTANTS = 10, 4
HEAP = 2
NO_REPLY, TOO_LONG = "IC0506", "IC0522"
# A trap, and an indirect call with the wrong signature.
TRAPS = "IC0502", "IC0504"


@pytest.fixture(scope="module")
def generate():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([build_program(SMITH, "smith")], **pipes) as smith:

        def generate(draw):
            smith.stdin.write(draw.randbytes(BLOCK_BYTES))
            smith.stdin.flush()
            return smith.stdout.read(int.from_bytes(smith.stdout.read(4), "little"))

        yield generate


class Reference:
    """The module as it stands, with a fresh instance for each message, as on mainnet."""

    def __init__(self, engine, wasm):
        self._engine, self._module = engine, wasmtime.Module(engine, wasm)
        self._keep(*self._instantiate())
        names = (it.name.partition(" ") for it in self._module.exports)
        self.methods = [method for _, _, method in names if method]

    def update(self, method):
        """Returns its trap, if any, which leaves the state as it was."""
        store, exports = self._instantiate()
        heap = exports["heap"]
        heap.grow(store, (len(self.heap) - heap.data_len(store)) >> 16)
        if self.heap:
            heap.write(store, self.heap, 0)
        exports["load"](store, *self.words)
        try:
            exports[f"canister_update {method}"](store)
        except wasmtime.Trap as trap:
            return trap.trap_code
        return self._keep(store, exports)

    def _instantiate(self):
        store = wasmtime.Store(self._engine)
        return store, wasmtime.Instance(store, self._module, []).exports(store)

    def _keep(self, store, exports):
        heap = exports["heap"]
        self.heap = heap.read(store) if heap.data_len(store) else b""
        self.words = exports["save"](store)


def install(net, wasm):
    """The canister, or else `None` if the module is refused for a reason of mainnet's."""
    try:
        return net.deploy(wasm)
    except UsageError as error:
        assert "not a Wasm module" in str(error)  # noqa: PT017
    except Reject as reject:
        assert reject.error_code in ("IC0505", "IC0521"), reject  # noqa: PT017
    return None


def finish(net, canister, method):
    call = net.submit(canister, method)
    with pytest.raises(Reject) as ending:  # None of them replies.
        call.result()
    return ending.value.error_code, call.instructions


def state(net, canister):
    with net.rollback():
        taken = net.management.take_canister_snapshot({"canister_id": canister.id})
        snapshot = {"canister_id": canister.id, "snapshot_id": taken["id"]}
        sink = net.management.read_canister_snapshot_metadata(snapshot)["globals"][0]["i64"]
    runtime = Runtime(store=False)
    heap = runtime.eval(runtime.tree_of(net.checkpoint(), canister)[HEAP])
    return sink, b"".join(chunk.read() for chunk in heap)


def test_a_module_does_what_it_does_uninstrumented(cases, generate, monkeypatch, tmp_path):
    monkeypatch.setenv("CANNERY_CACHE_DIR", str(tmp_path))  # Its code is of no use again.
    config = wasmtime.Config()
    config.cranelift_nan_canonicalization = True
    engine = wasmtime.Engine(config)
    for draw in cases(25):
        wasm, net, reference = generate(draw), Network(), None
        with suppress(wasmtime.WasmtimeError, wasmtime.Trap):
            reference = Reference(engine, wasm)
        if not (canister := install(net, wasm)):
            cases.count("refused")
            continue
        assert reference, "only Cannery accepts it"

        for method in draw.choices(reference.methods, k=MESSAGES):
            probed = net.fork()
            ending = finish(net, canister, method)
            before = reference.heap
            if trap := reference.update(method):
                # A bulk operation is paid for before it is found to be out of bounds.
                is_bulk = trap == wasmtime.TrapCode.MEMORY_OUT_OF_BOUNDS
                assert ending[0] in (*TRAPS, *[TOO_LONG] * is_bulk), trap
            else:
                assert ending[0] == NO_REPLY
            is_alike = state(net, canister) == (reference.words[-1], reference.heap)
            assert is_alike, f"the states differ after {method}"
            with probed.profiling("wasm"):
                assert finish(probed, canister, method) == ending
            cases.count(trap.name if trap else "returned" if reference.heap == before else "wrote")

        for _ in range(MUTANTS):
            mutant = bytearray(wasm)
            mutant[draw.randrange(len(wasm))] = draw.randrange(256)
            cases.count("mutant installed" if install(net, mutant) else "mutant refused")
    assert cases.finished < 25 or {"wrote", "UNREACHABLE", "mutant refused"} <= set(cases.outcomes)
