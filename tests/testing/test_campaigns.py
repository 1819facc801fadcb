import json
import os
import signal
import time
from pathlib import Path

import pytest

from cannery.flow import hosts
from testing.canisters import COUNTER, FLAWED

SEARCH = """
    from pathlib import Path
    from cannery.testing import explore

    def test_orders(net, canisters):
        counter = canisters.counter
        calls = lambda: [counter.add.submit(n) for n in (1, 2, 3, 4)]
        explore(net, calls, budget=5)

    def test_unlucky(pytestconfig):
        unlucky = Path(__file__).parents[1] / "unlucky.txt"
        assert pytestconfig.getoption("cannery_seed") != int(unlucky.read_text())
"""
STALLING = """
    import os, time
    from pathlib import Path

    def test_it(pytestconfig):
        gate, seed = Path(os.environ["GATE"]), pytestconfig.getoption("cannery_seed")
        with gate.with_name("started").open("a") as log:
            print(seed, os.getpid(), file=log)
        while seed == 2 and not gate.exists():
            time.sleep(0.05)
"""


@pytest.fixture(autouse=True)
def store(cli, tmp_path_factory):
    cli.env["CANNERY_JOBS_DIR"] = str(tmp_path_factory.mktemp("store"))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(process):
    status = Path(f"/proc/{process}/status")
    return status.exists() and "zombie" not in status.read_text()


def test_a_fuzzing_campaign_is_its_seeds_put_together(cli, write):
    write("flawed.wasm", FLAWED)

    def fuzz(*line):
        brief = "--runs", 30, "--steps", 6, "--method", "arm", "--method", "fire", "--json"
        done = cli("fuzz", "flawed.wasm", *brief, *line, status=1)
        return json.loads(done.stdout), done.stderr

    (first, _), (second, _) = fuzz("--seed", 4), fuzz("--seed", 5, "--fresh")
    both, notes = fuzz("--seed", 4, "--seeds", 2)
    assert "Remembered from an earlier run: 1 of 2 parts." in notes
    assert both["calls"] == first["calls"] + second["calls"]
    assert [it["message"] for it in both["findings"]] == [it["message"] for it in first["findings"]]
    assert [it["seed"] for it in both["findings"]] == [4]


def test_exploring_names_the_seeds_that_fail_and_sees_edits(project, cli, write, tmp_path):
    write("tests/test_it.py", SEARCH)
    write("unlucky.txt", "1")
    write(".gitignore", "*.log")
    done = cli("explore", "--seeds", 2, "test_it.py", cwd=tmp_path / "tests", status=1)
    assert "FAILED test_it.py::test_unlucky" in done.stdout
    assert done.stdout.endswith(
        "1 of 2 seeds failed: 1\nRepeat the first with: cannery test --seed 1 test_it.py\n"
    )

    write("unlucky.txt", "99")
    report = json.loads(cli("explore", "--seeds", 2, "--json").stdout)
    assert report["failures"] == []
    assert report["schedules"] >= 2  # at least one for each seed
    assert "2 of 2 parts" in cli("explore", "--seeds", 2).stderr

    assert "pytest ran no test" in cli("explore", "--seeds", 1, "-k", "nothing", status=1).stderr


def test_exploring_runs_tests_as_cannery_test_does(project, cli, write, tmp_path):
    write("tests/check.sh", "#!/bin/sh\n").chmod(0o755)
    test = write(
        "tests/test_it.py",
        """
        import subprocess

        def test_script():
            subprocess.run(["./check.sh"], check=True)

        def test_broken():
            assert False
        """,
    )
    write(".gitignore", "*.log")
    line, options = ("explore", "--seeds", 1, test), cli.env["PYTEST_ADDOPTS"]
    cli.env["PYTEST_ADDOPTS"] = f"{options} -k script"
    cli(*line, cwd=tmp_path / "tests")
    cli.env["PYTEST_ADDOPTS"] = options
    assert "FAILED test_it.py::test_broken" in cli(*line, cwd=tmp_path / "tests", status=1).stdout


@pytest.mark.parametrize("manifest", ["icp.yaml", "dfx.json"])
def test_fuzzing_takes_only_the_files_that_deploying_reads(cli, write, manifest):
    write("counter.wasm", COUNTER)
    write("counter.did", 'import "types.did"; service : (n) -> { add : (n) -> () }')
    write("types.did", "type n = nat8;")
    steps = [{"type": "pre-built", "path": "counter.wasm"}]
    custom = {"type": "custom", "wasm": "counter.wasm", "candid": "counter.did", "init_arg": "(5)"}
    canisters = {
        "icp.yaml": [{"name": "counter", "init_args": "(5)", "build": {"steps": steps}}],
        "dfx.json": {"counter": custom},
    }
    write(manifest, json.dumps({"canisters": canisters[manifest]}))
    line = "fuzz", "counter", "--method", "add", "--runs", 2, "--steps", 1
    cli(*line)
    os.truncate(write("film.mp4", b""), 600 << 20)
    assert "1 of 1 parts" in cli(*line).stderr


def test_another_version_of_hypothesis_voids_what_is_remembered(monkeypatch):
    before = hosts._version.__wrapped__(None)
    monkeypatch.setattr("importlib.metadata.version", lambda name: "0")
    assert hosts._version.__wrapped__(None) != before


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_a_campaign_resumes_and_leaves_no_worker(project, cli, write, tmp_path_factory, blow):
    write("test_it.py", STALLING)
    write(".gitignore", "*.log")
    gate = tmp_path_factory.mktemp("gate") / "open"
    (log := gate.with_name("started")).touch()
    cli.env["GATE"] = str(gate)

    def started():
        return [line.split() for line in log.read_text().splitlines()]

    with cli.spawn("explore", "--seeds", 3, "--workers", 1) as campaign:
        wait_until(lambda: len(started()) == 3)
        campaign.send_signal(blow)
        campaign.communicate()
    wait_until(lambda: not is_running(started()[2][1]))

    gate.touch()
    assert "2 of 3 parts" in cli("explore", "--seeds", 3).stderr
    assert [seed for seed, _ in started()] == ["0", "1", "2", "2"]


def test_files_outside_the_project_go_along(cli, write, tmp_path):
    write("shared/start.did", "(5)")
    write("shared/counter.wasm", COUNTER)
    write(
        "app/icp.yaml",
        """
        canisters:
          - name: counter
            init_args: {path: ../shared/start.did}
            build: {steps: [{type: pre-built, path: ../shared/counter.wasm}]}
        """,
    )
    done = cli(
        "fuzz", "counter", "--method", "add", "--runs", 2, "--steps", 1, cwd=tmp_path / "app"
    )
    assert done.stdout.startswith("No findings in ")
