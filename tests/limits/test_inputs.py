"""Each input that is far past a limit is refused by name, in a process whose memory is capped."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from limits.capped import PEAK_MIB
from limits.excesses import EXCESSES


@pytest.fixture(scope="module")
def offer(tmp_path_factory):
    config = {"CANNERY_CONFIG_DIR": str(tmp_path_factory.mktemp("config"))}
    with subprocess.Popen(
        [sys.executable, "-m", "limits.capped"],
        env=os.environ | config | {"PYTHONPATH": str(Path(__file__).parents[1])},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as child:

        def offer(name, folder):
            print(json.dumps([name, str(folder)]), file=child.stdin, flush=True)
            return json.loads(child.stdout.readline())

        yield offer


@pytest.mark.parametrize("name", EXCESSES)
def test_it_is_refused_in_little_memory(offer, tmp_path, name):
    outcome, peak_mib = offer(name, tmp_path)

    assert re.match(rf"(Reject|\w+Error): .*({EXCESSES[name][1]})", outcome), outcome[:2000]
    assert len(outcome) < 1000
    assert peak_mib < PEAK_MIB
