"""`cannery dev`, as a process that is left running while files change."""

import json
import os
import signal
from itertools import count, islice
from queue import Queue
from threading import Thread

import pytest

from cannery.project.saves import Saves
from support.tally import tally


class Dev:
    def __init__(self, project):
        self.process = project.cli.spawn("dev", "--json")
        self._lines = Queue()
        Thread(target=lambda: list(map(self._lines.put, self.process.stderr)), daemon=True).start()

    def round(self):
        """What it says up to the end of the next deploy."""
        said = ""
        while "Watching for changes" not in said:
            said += self._lines.get(timeout=120)
        return said

    def action(self):
        return json.loads(self.process.stdout.readline())["canisters"][0]["action"]

    def interrupt(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(timeout=60)


@pytest.fixture
def start(project):
    started = []
    yield lambda: started.append(Dev(project)) or started[-1]
    for dev in started:
        dev.interrupt()


def build_with(write, command):
    steps = [{"type": "script", "command": f'{command} && cp tally.wasm "$ICP_WASM_OUTPUT_PATH"'}]
    write("icp.yaml", json.dumps({"canisters": [{"name": "tally", "build": {"steps": steps}}]}))


def save(project, module):
    """As editors do, so that there is one change and no half-written file."""
    (draft := project.root / "tally.wasm~").write_bytes(module)
    draft.replace(project.root / "tally.wasm")


def test_it_upgrades_on_save_outlives_errors_and_keeps_the_data(project, write, start):
    write(".gitignore", "*.log\n")
    write("site/.gitignore", "/dist\n")
    outputs = "build.log target/out site/dist/app.js"
    build_with(write, f"mkdir -p target site/dist && date +%N | tee {outputs}")
    dev = start()
    dev.round()
    assert dev.action() == "installed"
    project.handle().add(5)

    for broken in b"not a module", tally(2, upgrade_traps=True):
        save(project, broken)
        said = dev.round()
        assert "Changed: tally.wasm\n" in said
        assert "The deploy failed" in said
        assert (project.handle().version(), project.handle().total()) == (1, 5)

    save(project, tally(3))
    assert "Changed: tally.wasm\n" in dev.round()
    assert dev.action() == "upgraded"
    assert (project.handle().version(), project.handle().total()) == (3, 5)
    assert dev.interrupt() == 130
    assert project.handle().total() == 5


def test_a_build_that_writes_among_the_sources_is_named_and_slowed(tmp_path, monkeypatch):
    clock, notes = count(), []
    monkeypatch.setattr("cannery.project.saves.monotonic", lambda: 2 * next(clock))
    seen, times = [], []
    for changed in islice(Saves(tmp_path, notes.append), 5):
        seen.append([path.name for path in changed])
        times.append(2 * next(clock))
        (draft := tmp_path / f"draft-{len(seen)}").touch()
        draft.unlink()
        (tmp_path / "steady.txt").write_text("the same")
        (tmp_path / "restless.txt").write_text(str(times))

    assert seen == [[], ["restless.txt", "steady.txt"], *[["restless.txt"]] * 3]
    assert times[4] - times[3] > 16 > times[2] - times[1]
    assert len(notes) == 1
    assert "restless.txt keeps changing" in notes[0]


def test_a_build_whose_output_has_a_new_name_each_time_is_slowed(tmp_path, monkeypatch):
    clock, times = count(), []
    monkeypatch.setattr("cannery.project.saves.monotonic", lambda: 4 * next(clock))
    for _ in islice(Saves(tmp_path, print), 11):
        times.append(4 * next(clock))
        (tmp_path / f"bundle-{len(times)}.js").touch()

    assert times[10] - times[9] > 16 > times[2] - times[1]


def test_a_folder_that_is_moved_in_or_out_is_a_change(tmp_path, write):
    write("outside/lib/deep/code.py", "")
    write("outside/lib/__pycache__/code.pyc", "")
    root = write("project/icp.yaml", "").parent
    saves = iter(Saves(root, print))
    next(saves)

    (tmp_path / "outside" / "lib").rename(root / "lib")
    assert next(saves) == [root / "lib" / "deep" / "code.py"]
    (root / "lib").rename(tmp_path / "lib")
    assert next(saves) == [root / "lib"]


def test_what_no_save_would_mend_ends_it(project):
    assert "tally" in project.refuses("dev", "taly")
    assert "nobody" in project.refuses("dev", "--identity", "nobody")
