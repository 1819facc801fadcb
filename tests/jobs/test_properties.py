import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cannery.flow import Runtime
from jobs.programs import plain, programs, whole

CREWS = st.fixed_dictionaries({"workers": st.integers(1, 5), "fetchers": st.integers(0, 3)})


def evict_some(store, random):
    with closing(sqlite3.connect(store / "index.sqlite")) as database, database:
        for table in ("objects", "results"):
            handles = sorted(database.execute(f"SELECT handle FROM {table}"))
            doomed = [it for it in handles if random.random() < 0.4]
            database.executemany(f"DELETE FROM {table} WHERE handle = ?", doomed)
    for file in sorted(store.glob("objects/*")):
        if (fate := random.random()) < 0.3:
            file.unlink()
        elif fate < 0.6:
            file.write_bytes(b"damaged")


@settings(
    max_examples=120, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(programs(), st.lists(CREWS, min_size=3, max_size=3), st.randoms(use_true_random=True))
def test_the_result_is_the_same_for_any_workers_order_and_eviction(terms, crews, random):
    program = whole(terms)
    reference = Runtime(store=False, workers=1).run(program.value)
    assert plain(reference.value) == program.meaning

    with TemporaryDirectory() as store:
        for crew in crews:
            with Runtime(store=store, **crew) as runtime:
                for term in random.sample(terms, random.randrange(4)):
                    assert plain(runtime.eval(term.value)) == term.meaning
                shuffled = whole(random.sample(terms, len(terms)))
                job = runtime.run(shuffled.value)
            assert (plain(job.value), job.bill) == (shuffled.meaning, reference.bill)
            evict_some(Path(store), random)
