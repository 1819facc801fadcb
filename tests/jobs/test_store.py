import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from cannery import CanneryError, JobError, flow
from cannery.flow import Runtime, apply, strict
from support.procedures import ADD, FILL, JOIN

SMALL, LARGE, MIB = 1000, 100_000, 1 << 20
LATE = b"late" * 10


def chain(size):
    return apply(JOIN, strict(apply(FILL, 7, size)), b"!")


def sql(store, statement):
    with closing(sqlite3.connect(store / "index.sqlite")) as database, database:
        database.execute(statement)


def damage_objects(store):
    sql(store, "UPDATE objects SET content = zeroblob(length(content))")
    for file in store.glob("objects/*"):
        file.write_bytes(file.read_bytes()[:-1] + b"?")


def evict_objects(store):
    sql(store, "DELETE FROM objects")
    for file in store.glob("objects/*"):
        file.unlink()


def damage_results(store):
    sql(store, "UPDATE results SET content = CAST(x'01' || substr(content, 2) AS BLOB)")


def overwrite_database(store):
    (store / "index.sqlite").write_bytes(b"not a database" * 1000)


def damage_pages(store):
    with (store / "index.sqlite").open("r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * 20_000)


def collect(store):
    with Runtime() as runtime:
        runtime.collect()
        assert runtime.usage() == flow.StoreUsage(0, 0, 0)


@pytest.mark.parametrize("size", [SMALL, LARGE])
@pytest.mark.parametrize(
    "mishap",
    [damage_objects, evict_objects, damage_results, overwrite_database, damage_pages, collect],
)
def test_what_is_lost_or_damaged_is_made_again(store, mishap, size):
    with Runtime() as runtime:
        first = runtime.run(chain(size))
    mishap(store)

    for ran in (2, 0):
        with Runtime() as runtime:
            job = runtime.run(chain(size))
        assert (job.value.read(), job.bill, job.ran) == (b"\7" * size + b"!", first.bill, ran)


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_damage_that_cannot_be_mended_is_named_and_put_mends_it(store, size):
    with Runtime() as runtime:
        stored = runtime.put(bytes(range(250)) * (size // 250))
    damage_objects(store)
    with pytest.raises(JobError, match="is damaged: it does not match its hash"):
        Runtime().eval(stored)
    Runtime().put(bytes(range(250)) * (size // 250))
    assert Runtime().eval(stored).size == size


def test_collecting_keeps_what_was_used_last(store):
    with Runtime() as runtime:
        old, used, new = (runtime.put(bytes([it]) * LARGE) for it in range(3))
    for value, age in ((old, 20), (used, 30)):
        name = value.handle[:-2] + "00"
        os.utime(store / "objects" / name, (time.time() - age,) * 2)
    Runtime().eval(used)

    Runtime().collect(2 * LARGE)
    assert Runtime().usage() == flow.StoreUsage(results=0, objects=2, bytes=2 * LARGE)
    assert Runtime().eval([used, new]).size == 2
    with pytest.raises(JobError, match="evicted"):
        Runtime().eval(old)


def test_a_store_that_cannot_be_opened(write):
    with pytest.raises(CanneryError, match=r"The job store .*taken cannot be opened"):
        Runtime(store=write("taken", b""))


SHARER = """
import sys
from cannery.flow import Runtime, apply, strict
from support.procedures import FILL, JOIN

for round in range(int(sys.argv[1])):
    with Runtime() as runtime:
        sizes = range(round * 100, 60_000, 7_000)
        parts = runtime.eval([apply(JOIN, strict(apply(FILL, 7, it)), b"!") for it in sizes])
        assert [it.read() for it in parts] == [b"\\7" * it + b"!" for it in sizes]
        if round % 3 == 2:
            runtime.collect()
    print(flush=True)
"""


def test_processes_share_a_store_while_they_collect_and_are_killed():
    def start(rounds):
        command = [sys.executable, "-c", SHARER, str(rounds)]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)

    survivors = [start(40) for _ in range(2)]
    for rounds in (1, 2, 5):
        with start(10**6) as victim:
            for _ in range(rounds):
                assert victim.stdout.readline()
            time.sleep(rounds / 700)
            victim.kill()
    for survivor in survivors:
        assert survivor.communicate()[0] == b"\n" * 40
        assert survivor.returncode == 0
    assert int(Runtime().eval(apply(ADD, 1, 2))) == 3


def test_all_that_is_missing_is_made_again_in_one_pass(store):
    sizes = [MIB + it for it in range(80)]
    job = [apply(FILL, 1, size) for size in sizes]
    Runtime().eval(job)
    evict_objects(store)
    again = Runtime().run(job)
    assert again.ran == len(sizes)
    assert again.fetched_bytes <= sum(sizes)


def test_a_large_selection_is_made_again_if_it_is_lost(store):
    content = bytes(range(251)) * 1000

    def fetch(handle):
        """Is asked for the second argument, once the selection has been stored."""
        runtime.collect()
        return LATE if handle == flow.blob(LATE).handle else None

    runtime = Runtime(fetch=fetch, workers=1)
    late = flow.select(flow.named(flow.blob(LATE).handle), 0, 1)
    job = apply(JOIN, strict(flow.select(content, 1, LARGE)), strict(late))
    assert runtime.eval(job).read() == content[1:LARGE] + LATE[:1]


def test_collecting_takes_no_more_than_it_must_and_nothing_of_anothers(runtime, store):
    (foreign := store / "objects" / "notes.txt").write_text("mine")
    for byte in range(20):
        runtime.put(bytes([byte]) * LARGE)
    runtime.collect(15 * LARGE)
    assert runtime.usage().objects == 15
    runtime.collect()
    assert foreign.read_text() == "mine"
