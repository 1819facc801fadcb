from pathlib import Path

import pytest

from cannery import flow


@pytest.fixture(scope="module")
def count():
    return flow.procedure(Path(__file__).parents[1])


def test_it_counts_lines(count):
    chunks = [flow.ref(b"one\ntw"), flow.ref(b"o\nthree\n")]
    assert int(flow.Runtime(store=False).eval(flow.apply(count, chunks))) == 3


def test_only_the_chunk_that_changed_is_counted_again(count, tmp_path):
    runtime, file = flow.Runtime(store=False), tmp_path / "numbers.txt"
    file.write_text("".join(f"{number}\n" for number in range(1_000_000)))
    runtime.eval(flow.apply(count, flow.chunks(file)))

    with file.open("a") as text:
        text.write("one more\n")
    job = runtime.run(flow.apply(count, flow.chunks(file)))
    assert int(job.value) == 1_000_001
    assert job.ran == 3  # the split, the last chunk and the sum
