"""The processes that run canisters have given up the network and the user's files."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from cannery_emulator import control

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It is Linux's.")

TRIAL = """
import json, os, socket, sys, threading
from pathlib import Path
from cannery_emulator import _native

own, shared, other = map(Path, sys.argv[1:])
gaps = _native.confine([own], [shared])

def works(action):
    try:
        action()
    except OSError:
        return False
    return True

actions = {
    "write its own": lambda: (own / "file").write_text(""),
    "read the shared": (shared / "file").read_text,
    "start a thread": threading.Thread().start,
    "write the shared": lambda: (shared / "file").write_text(""),
    "read another": (other / "file").read_text,
    "list another": lambda: os.listdir(other),
    "link to another": lambda: os.link(other / "file", own / "link"),
    "open a socket": socket.socket,
    "start a process": lambda: os.fork() or os._exit(0),
    "signal its parent": lambda: os.kill(os.getppid(), 0),
}
print(json.dumps([gaps, [name for name, action in actions.items() if works(action)]]))
"""


def test_what_a_confined_process_can_still_do(write, cli):
    folders = [write(f"{name}/file", "").parent for name in ("own", "shared", "other")]

    done = subprocess.run([sys.executable, "-c", TRIAL, *folders], capture_output=True, check=True)

    gaps, possible = json.loads(done.stdout)
    doctor = cli("doctor", env={"CANNERY_PORT": "0"}).stdout
    assert ("Landlock and seccomp confine" in doctor) == (not any(gaps))
    if any(gaps):
        pytest.skip(f"This system confines less: {gaps}")
    assert possible == ["write its own", "read the shared", "start a thread"]


def test_every_thread_of_a_replica_is_confined(folder):
    def filters(task):
        return int((task / "status").read_text().partition("Seccomp_filters:")[2].split()[0])

    status = control.status(folder)
    threads = list(Path(f"/proc/{status['subnets'][0]['pid']}/task").iterdir())

    assert len(threads) > 1
    assert {filters(it) for it in threads} == {filters(Path(f"/proc/{status['pid']}")) + 1}
