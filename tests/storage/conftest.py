import os
import sys
from pathlib import Path

import pytest

from cannery import Identity, connect
from cannery_emulator import control


@pytest.fixture
def folder(tmp_path):
    """A state folder that does not exist yet. A network that is served from it is stopped."""
    yield tmp_path / "state"
    control.stop(tmp_path / "state")


@pytest.fixture
def serve(folder):
    """Starts the folder's network unless it is running, and connects as the same owner."""
    owner = Identity()
    return lambda: connect((control.find(folder) or control.start(folder, 0)).url, identity=owner)


@pytest.fixture
def python():
    """What `subprocess` needs to run a program that can import `support`."""
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    return lambda program, *args: {
        "args": [sys.executable, "-c", program, *map(str, args)],
        "env": env,
        "text": True,
    }
