import random

import pytest

from cannery import Checkpoint, Network, UsageError
from cannery.flow import Runtime, apply, select, strict
from support.procedures import SIZE
from support.scribe import SCRIBE, grow, put

MIB = 1 << 20
ID, MODULE, HEAP, STABLE, CERTIFIED = range(5)


def content(runtime, memory):
    return b"".join(chunk.read() for chunk in runtime.eval(memory))


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_memory_is_its_chunks_whatever_its_history(runtime, tmp_path, is_stored):
    draw, model = random.Random(1), bytearray(5 * MIB + 65536)
    with Network(state_dir=tmp_path / "state" if is_stored else None) as net:
        scribe = net.deploy(SCRIBE)
        grow(net, scribe, len(model))
        for _ in range(25):
            for _ in range(draw.randrange(3)):
                size = draw.choice([1, 5000, 300_000])
                offset = draw.choice([0, MIB - 2, draw.randrange(len(model) - size)])
                model[offset : offset + size] = data = draw.choice([bytes, draw.randbytes])(size)
                put(net, scribe, offset, data)
            assert content(runtime, runtime.tree_of(net.checkpoint(), scribe)[STABLE]) == model


def test_a_job_reads_only_the_chunks_that_it_selects_and_reruns_what_changed(tmp_path):
    net = Network()
    other, scribe = net.deploy(SCRIBE), net.deploy(SCRIBE)
    grow(net, scribe, 8 * MIB)
    for chunk in range(8):
        put(net, scribe, chunk * MIB, b"chunk %d" % chunk)
    net.checkpoint().export(tmp_path / "before", names={"scribe": scribe})
    put(net, scribe, 3 * MIB + 100, b"changed")

    def scan(checkpoint, canister):
        runtime = Runtime()
        stable = runtime.tree_of(checkpoint, canister)[STABLE]
        return runtime.run([apply(SIZE, strict(it)) for it in stable])

    before = Checkpoint.load(tmp_path / "before")
    first, second = scan(before, "scribe"), scan(net.checkpoint(), scribe)
    assert [(it.ran, it.fetched_bytes) for it in (first, second)] == [(8, 8 * MIB), (1, MIB)]

    runtime = Runtime()
    canisters = runtime.tree_of(before)
    assert [it[ID].read().decode() for it in canisters] == [str(other.id), str(scribe.id)]
    job = runtime.run(select(select(select(select(canisters, 1), STABLE), 5), 0, 7))
    assert (job.value.read(), job.fetched) == (b"chunk 5", 1)
    assert runtime.eval(canisters[0][MODULE]).read() == SCRIBE
    with pytest.raises(UsageError, match="has no canister aaaaa-aa"):
        runtime.tree_of(before, "aaaaa-aa")


def test_a_vast_memory_costs_only_what_was_written(runtime):
    net = Network()
    scribe = net.deploy(SCRIBE, cycles=10**18)
    grow(net, scribe, 100 << 30)
    put(net, scribe, 90 << 30, b"far")
    stable = runtime.tree_of(net.checkpoint(), scribe)[STABLE]
    assert (stable.size, len(set(stable))) == (100 << 10, 2)
    assert runtime.eval(select(stable[90 << 10], 0, 3)).read() == b"far"
