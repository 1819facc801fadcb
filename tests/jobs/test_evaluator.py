import os
import signal
import threading

import pytest

from cannery import JobError, flow
from cannery.flow import Runtime, apply, blob, ref, strict
from support.procedures import ADD, FILL, FOR_EVER, JOIN, SIZE, SPIN, procedure

LONG = b"x" * 100


def test_a_thunk_is_evaluated_once_by_whatever_route(runtime):
    three = strict(apply(ADD, 1, 2))
    job = runtime.run([apply(ADD, three, three), apply(ADD, 3, 3), apply(ADD, 3, three)])
    assert (job.value, job.ran) == (flow.tree([6, 6, 6]), 2)


def test_the_bill_is_the_same_when_it_is_remembered():
    thunk = apply(JOIN, strict(apply(FILL, 1, 5000)), LONG)
    first, again = Runtime().run(thunk), Runtime(workers=1).run(thunk)
    assert (first.ran, again.ran) == (2, 0)
    assert first.bill == again.bill
    trees = 2 * 4 * 32
    assert first.bill.input_bytes == JOIN.size + FILL.size + 5000 + len(LONG) + trees


def test_a_ref_is_no_input(runtime):
    bills = [runtime.run(apply(SIZE, it)).bill for it in (blob(LONG), ref(LONG))]
    assert bills[0].input_bytes - bills[1].input_bytes == len(LONG)


@pytest.mark.parametrize(
    ("body", "extra"),
    [
        ("(i64.store (i32.const 9000) (i64.add (i64.load (i32.const 9000)) (n 1)))", ""),
        ("(drop (call $read (arg 0) (n 0) (n 9001) (n 2)))", ""),
        ("(drop (memory.grow (i32.const 1)))", ""),
        ("(global.set 0 (n 5))", ""),
        ("(memory.init 0 (i32.const 9000) (i32.const 0) (i32.const 1)) (data.drop 0)", ""),
        ("", "(func $start (global.set 0 (i64.add (global.get 0) (n 1)))) (start $start)"),
    ],
)
def test_an_invocation_sees_nothing_of_the_last(runtime, body, extra):
    seen = """(local.set $a (i64.add (global.get 0) (i64.add
        (i64.load (i32.const 9000)) (i64.extend_i32_u (memory.size)))))"""
    module = procedure(
        "leaky",
        f"{seen} {body} (call $of_number (local.get $a))",
        extra=f'(global (mut i64) (n 0)) (data "z") {extra}',
    )
    expected = 2 if extra else 1
    assert [int(runtime.eval(apply(module, it))) for it in (300, 301, 302)] == [expected] * 3


def test_inputs_are_fetched_without_taking_a_worker():
    """With one worker, all four fetches are under way at once."""
    blobs = {it.handle: it.read() for it in (blob(LONG + bytes([n])) for n in range(4))}
    together = threading.Barrier(len(blobs), timeout=30)

    def fetch(handle):
        together.wait()
        return blobs[handle]

    job = Runtime(workers=1, fetch=fetch).run([apply(SIZE, strict(flow.named(it))) for it in blobs])
    assert (job.value, job.fetched, job.fetched_bytes) == (flow.tree([101] * 4), 4, 404)


def test_independent_thunks_run_in_parallel():
    """The first never ends, so the job can fail only if the second has run beside it."""
    endless = apply(SPIN, FOR_EVER, instructions=FOR_EVER)
    runtime = Runtime(workers=2)
    runtime.eval(apply(SPIN, 1))
    with pytest.raises(JobError, match="limit of 10000000 instructions"):
        runtime.eval([endless, apply(SPIN, FOR_EVER, instructions=10**7)])


def test_progress_is_told_and_ctrl_c_stops_a_job(runtime):
    told = []

    def progress(done, known):
        if done:
            told.append((done, known))
            os.kill(os.getpid(), signal.SIGINT)

    endless = apply(SPIN, FOR_EVER, strict(apply(ADD, 1, 2)), instructions=FOR_EVER)
    with pytest.raises(KeyboardInterrupt):
        runtime.run(endless, progress=progress)
    assert told == [(1, 2)]
    assert Runtime().run(apply(ADD, 1, 2)).ran == 0


def test_what_fetch_gives_is_checked():
    wanted = flow.named(blob(LONG).handle)
    with pytest.raises(JobError, match="is damaged"):
        Runtime(fetch=lambda _: LONG.upper()).eval(wanted)
    with pytest.raises(JobError, match="returns bytes or `None`"):
        Runtime(fetch=lambda _: 5).eval(wanted)
    with pytest.raises(ZeroDivisionError):
        Runtime(fetch=lambda _: 1 / 0).eval(wanted)


def test_a_file_that_changes_under_its_chunks(runtime, write):
    chunks = flow.chunks(file := write("text", LONG))
    file.write_bytes(LONG.upper())
    with pytest.raises(JobError, match="is damaged"):
        runtime.eval(chunks)
