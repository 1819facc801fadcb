import random
from functools import cache
from itertools import pairwise
from pathlib import Path
from runpy import run_path
from types import SimpleNamespace

import pytest

from cannery import JobError, flow
from cannery.flow import Runtime, apply, strict

EXAMPLES = Path(__file__).parents[1]
btree = SimpleNamespace(**run_path(EXAMPLES / "btree.py"))


@cache
def procedure(name):
    return flow.procedure(EXAMPLES / name)


@pytest.fixture
def runtime(tmp_path):
    with Runtime(store=tmp_path / "store") as runtime:
        yield runtime


def test_the_other_branch_of_an_if_is_never_loaded():
    texts = {it.handle: it.read() for it in (flow.blob("yes " * 10), flow.blob("no " * 20))}
    yes, no = texts
    branches = [apply(procedure("words"), [flow.named(it)]) for it in (yes, no)]
    asked = []
    runtime = Runtime(store=False, fetch=lambda handle: asked.append(handle) or texts[handle])

    assert int(runtime.eval(apply(procedure("choose"), 1, *branches))) == 10
    assert asked == [yes]
    assert int(runtime.eval(apply(procedure("choose"), 0, *branches))) == 20
    assert asked == [yes, no]


def test_fibonacci_runs_each_step_once(runtime):
    def fibonacci(n):
        return apply(procedure("fibonacci"), procedure("add"), n)

    job = runtime.run(fibonacci(90))
    assert int(job.value) == 2_880_067_194_370_816_120
    assert job.ran == 91 + 89  # from 0 to 90, and a sum for each from 2
    assert runtime.run(fibonacci(91)).ran == 2

    with pytest.raises(JobError, match="the sum fits in 64 bits") as caught:
        runtime.eval(fibonacci(94))
    assert [it.partition("(")[0] for it in caught.value.chain] == ["fibonacci", "add"]


def test_a_lookup_fetches_only_its_path(runtime, tmp_path):
    items = {3 * key + 1: b"value %40d" % key for key in range(16**3)}
    root = runtime.put(btree.build(items, arity=16))

    def look_up(key):
        return Runtime(store=tmp_path / "store").run(btree.find(procedure("lookup"), root, key))

    job = look_up(3001)
    assert job.value.read() == items[3001]
    assert job.fetched == 3 * 2 + 1  # three nodes, the index of each, and the value
    assert [look_up(key).value.read() for key in (1, max(items))] == [items[1], items[max(items)]]
    assert {look_up(key).value for key in (0, 3000, 10**9)} == {flow.tree()}


@pytest.mark.parametrize("seed", range(5))
def test_words_are_counted_once_wherever_the_chunks_are_cut(runtime, seed):
    draw = random.Random(seed)
    text = bytes(draw.choices(b"abc \n", k=100_000))
    cuts = [0, *sorted(draw.choices(range(len(text)), k=seed * 20) * 2), len(text)]
    chunks = [flow.ref(text[start:stop]) for start, stop in pairwise(cuts)]
    assert int(runtime.eval(apply(procedure("words"), chunks))) == len(text.split())


def test_an_export_reads_only_the_chunks_in_its_range(runtime, tmp_path):
    content = random.Random(0).randbytes(5 << 20)
    (tmp_path / "data").write_bytes(content)
    chunks, start = flow.chunks(tmp_path / "data"), (3 << 20) - 10

    job = runtime.run(strict(apply(procedure("export"), chunks, start, 100)))
    assert b"".join(piece.read() for piece in job.value) == content[start : start + 100]
    assert job.fetched_bytes == 2 << 20
