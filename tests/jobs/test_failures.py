import pytest

from cannery import JobError, flow
from cannery.flow import Runtime, apply, ref, select, strict
from cannery_emulator import _native
from support.procedures import ADD, COUNT_DOWN, FILL, FIRST, FOR_EVER, JOIN, SPIN, procedure

LONG = b"x" * 100


def failure(runtime, value):
    with pytest.raises(JobError) as caught:
        runtime.eval(value)
    return caught.value


@pytest.mark.parametrize(
    ("body", "argument", "reason"),
    [
        ("(call $of_number (num 0))", ref(LONG), "which is a Ref"),
        ("(call $of_number (num 0))", ref(5), "which is a Ref"),
        ("(call $entry (arg 0) (n 0))", ref([1]), "which is a Ref"),
        ("(call $entry (call $reference (arg 0)) (n 0))", [1], "which is a Ref"),
        ("(call $of_number (num 0))", flow.identify(5), "yet to be evaluated"),
        ("(call $size (arg 0))", apply(ADD, 1, 2), "yet to be evaluated"),
        ("(call $of_number (num 0))", [1], "which is a tree"),
        ("(call $of_number (num 0))", b"short", "past its end"),
        ("(call $entry (arg 0) (n 1))", [1], "past its end"),
        ("(call $size (n 2))", 0, "forged handle"),
        ("(call $size (n 0))", 0, "forged handle"),
        ("(call $pair (n 1) (n -1))", 0, "forged handle"),
        ("(n 99)", 0, "forged handle"),
        ("(call $blob (n 65535) (n 2))", 0, "outside its memory"),
        ("(call $tree (n 8) (n -1))", 0, "outside its memory"),
        ("(call $apply (arg 0))", 0, "which is not a tree"),
        ("(unreachable)", 0, "trapped: wasm `unreachable`"),
        ("(call 19 (n 1))", 0, "trapped: call stack exhausted"),
        ("(drop (num 0)) (call $fail (n 0) (n 8))", b"no luck!", "failed: no luck!"),
        ("(loop (br 0)) (n 1)", 0, "limit of 10000000 instructions"),
        ("(drop (memory.grow (i32.const 100))) (n 1)", 0, "limit of 1000000 bytes of memory"),
        ("(loop (drop (arg 0)) (br 0)) (n 1)", 0, "limit of 1000000 bytes of memory"),
    ],
)
def test_a_procedure_that_misbehaves_fails_the_job_with_its_chain(runtime, body, argument, reason):
    inner = apply(procedure("culprit", body), argument, instructions=10**7, memory=10**6)
    error = failure(runtime, select(apply(FIRST, strict(inner)), 0))

    assert reason in error.reason
    assert [it.partition("(")[0] for it in error.chain][::2] == ["select", "culprit"]
    assert str(error).splitlines()[1].startswith("  in culprit(")
    assert int(runtime.eval(apply(ADD, 1, 2))) == 3


def test_the_limits_are_exact(runtime):
    used = runtime.run(apply(SPIN, 1000)).bill.instructions
    assert int(runtime.eval(apply(SPIN, 1000, instructions=used, memory=65536 + 64))) == 1000
    assert "instructions" in failure(runtime, apply(SPIN, 1000, instructions=used - 1)).reason
    assert "memory" in failure(runtime, apply(SPIN, 1000, memory=65536 + 63)).reason


@pytest.mark.parametrize(
    "selection", [select([1], 1), select(LONG, 5, 101), select(LONG, 7, 6), select([], 2**64 - 1)]
)
def test_a_selection_out_of_range(runtime, selection):
    error = failure(runtime, apply(ADD, 1, strict(selection)))
    assert "out of range" in error.reason
    assert len(error.chain) == 2
    assert error.chain[1].startswith("select(")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("(call $call (self) (arg 0))", "needs its own value"),
        ("(call $call (self) (call $strict (call $call (self) (arg 0))))", "needs its own value"),
        ("(call $pair (arg 0) (call $call (self) (arg 0)))", "needs its own value"),
        ("(call $call (self) (next 1))", "500 thunks deep"),
        ("(call $pair (arg 0) (call $call (self) (next 1)))", "500 thunks deep"),
        ("(call $pair (call $call (self) (next 1)) (call $call (self) (next 2)))", "500 thunks"),
    ],
)
def test_endless_recursion(body, reason):
    for step in (1, 2):
        following = f"(call $of_number (i64.add (i64.mul (num 0) (n 3)) (n {step})))"
        body = body.replace(f"(next {step})", following)
    error = failure(Runtime(depth=500), apply(procedure("again", body), 1))
    assert reason in error.reason
    assert error.chain[0] == "again(1)"
    assert len(error.chain) <= 13


def test_depth_does_not_depend_on_the_order():
    runtime, near, far = Runtime(depth=100), apply(COUNT_DOWN, 60), apply(COUNT_DOWN, 120)
    for job in ([near, far], [far, near]):
        assert "100 thunks deep" in failure(runtime, job).reason
    assert int(runtime.eval(apply(COUNT_DOWN, 99))) == 0


def test_a_forged_handle(runtime):
    real = runtime.put(LONG).handle
    for forged in (real[:10] + "00" + real[12:], real[:48] + "65" + real[50:]):
        error = failure(runtime, apply(JOIN, strict(flow.named(forged)), b""))
        assert "its handle is forged" in error.reason
        assert len(error.chain) == 1


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        ("(module)", "exports no function `flow_apply`"),
        ('(module (func (export "flow_apply")))', "exports no function `flow_apply`"),
        ('(module (import "ic0" "time" (func (result i64))))', "'time' from 'ic0'"),
        ('(module (import "wasi_snapshot_preview1" "random_get" (func)))', "'random_get'"),
        ('(module (import "flow" "size" (func)))', "invalid function signature"),
        (b"not a module", "not valid"),
        (ref(ADD), "a blob that can be read"),
        (b"host explore 0", "may not use that host procedure"),
    ],
)
def test_what_is_no_procedure(runtime, module, reason):
    module = _native.assemble_wat(module, "x.wat") if isinstance(module, str) else module
    assert reason in failure(runtime, apply(module)).reason


def test_a_failure_stops_the_other_work_and_keeps_what_was_done():
    runtime, done = Runtime(workers=2), apply(FILL, 1, 100)
    endless = apply(SPIN, FOR_EVER, instructions=FOR_EVER)
    late = select(apply(FIRST, strict(done)), 100)
    assert "out of range" in failure(runtime, [endless, late]).reason
    assert Runtime().run(done).ran == 0


def test_a_procedure_cannot_pass_the_runtimes_limits_even_from_memory():
    escape = apply(
        procedure("escape", "(call $apply (arg 0))"), [b"\xff" * 16, SPIN, 9], memory=10**6
    )
    assert int(Runtime().eval(escape)) == 9
    error = failure(Runtime(max_memory=10**6), escape)
    assert error.reason.endswith("bytes of memory, and the runtime allows 1000000.")
    assert error.chain[1] == "spin(9)"
