"""The executable: its flags, its port file and its end."""

import os
import signal
import socket
import subprocess

import pytest

from support.pocket_ic import Instance, executable, serving


def run(*args, status=0, **env):
    command = [executable(), *map(str, args)]
    done = subprocess.run(
        command, env=os.environ | env, capture_output=True, text=True, timeout=120, check=False
    )
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    return done


def test_the_version_can_be_set():
    assert run("--version").stdout == "pocket-ic-server 16.0.0\n"
    assert run("-V", CANNERY_POCKET_IC_VERSION="13.1.0").stdout == "pocket-ic-server 13.1.0\n"
    assert "not '13'" in run("--version", status=2, CANNERY_POCKET_IC_VERSION="13").stderr


@pytest.mark.parametrize(
    "line", ["--port 65536", "--ttl -1", "--hard-ttl soon", "--ip-addr 0.0.0.0", "--pid 1"]
)
def test_misuse_names_the_flag(line):
    assert line.split()[0] in run(*line.split(), status=2).stderr.splitlines()[-1]


def test_a_second_server_leaves_the_port_file_to_the_first(server):
    before = server.port_file.read_text()

    assert run("--port-file", server.port_file).stdout == ""

    assert server.port_file.read_text() == before == f"{server.http.base_url.port}\n"
    assert server.http.get("/status").status_code == 200


def test_a_port_that_is_taken_leaves_no_port_file(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = run("--port", port, "--port-file", tmp_path / "port", status=1)

    assert f"Port {port} cannot be opened" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_port_file_that_cannot_be_made_is_named(tmp_path):
    assert "nowhere" in run("--port-file", tmp_path / "nowhere" / "port", status=1).stderr


@pytest.mark.parametrize(("flags", "status"), [("--ttl 0", 0), ("--ttl 3600 --hard-ttl 0", 1)])
def test_it_ends_by_itself(tmp_path, flags, status):
    done = run("--port-file", tmp_path / "port", *flags.split(), status=status)

    assert ("--hard-ttl" in done.stderr) == bool(status)
    assert not list(tmp_path.iterdir())


def test_a_signal_saves_what_is_to_be_kept(tmp_path, server):
    state_dir = str(tmp_path / "state")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with serving(tmp_path, "--port", port, "--log-levels", "debug") as own:
        assert own.http.base_url.port == port
        pic = Instance(own.http, state_dir=state_dir, initial_time={"AutoProgress": {}})
        probe = pic.probe()
        pic.update(probe, "bump")

        own.process.send_signal(signal.SIGTERM)

        assert own.process.wait(120) == 0
        assert not own.port_file.exists()
    assert Instance(server.http, {}, state_dir=state_dir).update(probe, "bump") == b"\x02"
