"""One way to run every fuzzer: a few fixed cases, or new ones for as long as is asked.

    CANNERY_FUZZ_SECONDS=600 pytest tests/fuzz/test_candid.py    # each test runs that long

`CANNERY_FUZZ_SEED` chooses the seed, and `CANNERY_FUZZ_CASE` runs one case of it. A failure gives
both. If the process dies or hangs, they are in the file `case` in the test's temporary folder.
"""

import faulthandler
import itertools
import os
import random
import time
from collections import Counter

import pytest

_HUNG_AFTER_SECONDS = 300


class Cases:
    """`for draw in cases(200):` gives a `random.Random` that depends on no earlier case."""

    def __init__(self, name, last_words):
        self._name, self._last_words = name, last_words
        self.seconds = float(os.environ.get("CANNERY_FUZZ_SECONDS") or 0)
        fresh = random.randrange(10**9) if self.seconds else 0
        self.seed = int(os.environ.get("CANNERY_FUZZ_SEED") or fresh)
        self.current, self.finished, self.outcomes = None, 0, Counter()

    def __call__(self, quick):
        for number in self._numbers(quick):
            self.current = f"CANNERY_FUZZ_SEED={self.seed} CANNERY_FUZZ_CASE={number}"
            self._last_words.seek(0)
            print(self.current, file=self._last_words, flush=True)
            # Unlike a signal's handler, this does not wait for native code to return.
            faulthandler.dump_traceback_later(_HUNG_AFTER_SECONDS, exit=True, file=self._last_words)
            yield random.Random(f"{self._name} {self.seed} {number}")
            self.finished += 1
        self.current = None
        faulthandler.cancel_dump_traceback_later()

    def count(self, outcome):
        """A long run reports these, to show how deep its cases went."""
        self.outcomes[outcome] += 1

    def _numbers(self, quick):
        if only := os.environ.get("CANNERY_FUZZ_CASE"):
            return [int(only)]
        if not self.seconds:
            return range(quick)
        end = time.monotonic() + self.seconds
        return itertools.takewhile(lambda _: time.monotonic() < end, itertools.count())


@pytest.fixture
def cases(request, tmp_path, capsys):
    with (tmp_path / "case").open("w") as last_words:
        cases = Cases(request.node.name, last_words)
        yield cases
        faulthandler.cancel_dump_traceback_later()
    if cases.seconds:
        with capsys.disabled():
            print(f"\n{request.node.name}: {cases.finished} cases of seed {cases.seed}")
            for outcome, times in cases.outcomes.most_common():
                print(f"{times:>9} {outcome}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except BaseException as failure:
        if (cases := item.funcargs.get("cases")) and cases.current:
            failure.add_note(f"To repeat it: {cases.current} pytest '{item.nodeid}'")
        raise
