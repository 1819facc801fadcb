import os
import shutil
import signal
import socket

import cbor2
import httpx
import pytest

from cannery_emulator import control
from support.tally import eventually


def root_key(project):
    url = control.find(project.network).url
    return cbor2.loads(httpx.get(f"{url}/api/v2/status", trust_env=False).content)["root_key"]


def is_free(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) != 0


def test_start_status_stop(project):
    assert project.json("status")["state"] == "stopped"
    started = project.json("start", "--detach")
    assert project.json("start") == started

    status = project.json("status")
    assert status | started | {"state": "running"} == status
    assert status["subnets"][0]["pid"] != status["pid"]
    assert started["url"] in project.cli("status").stdout
    assert "`cannery stop` it first" in project.refuses("start", "--port", 1, status=1)

    assert project.json("stop") == {"was_running": True}
    assert is_free(started["url"])
    with pytest.raises(ProcessLookupError):
        os.kill(status["subnets"][0]["pid"], 0)
    assert project.json("stop") == {"was_running": False}


def test_in_the_foreground_it_runs_until_ctrl_c(project):
    with project.cli.spawn("start") as running:
        url = running.stdout.readline().strip()
        assert project.json("status")["url"] == url
        running.send_signal(signal.SIGINT)
        _, err = running.communicate(timeout=60)
    assert running.returncode == 0, err
    assert is_free(url)


def test_a_taken_port_is_named_with_the_flag_that_changes_it(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        expected = f"Port {port} is taken. Choose another with `cannery start --port N`."
        env = {"CANNERY_PORT": str(port)}
        for args in (["start", "--port", port], ["start", "--detach"], ["deploy"]):
            assert project.refuses(*args, status=1, env=env) == f"{expected}\n"
        checks = project.json("doctor", env=env)["checks"]
    assert {"name": "network", "status": "warning", "detail": expected} in checks
    assert not project.network.exists()


def test_the_port_is_remembered(project):
    with control.bind(0) as reserved:  # bound, so that nobody is handed it, but not listening
        port = reserved.getsockname()[1]
        project.cli("start", "--detach", "--port", port)
        project.cli("stop")
        project.cli("deploy")
    assert control.find(project.network).url == f"http://127.0.0.1:{port}"


def stop(project, status):
    project.cli("stop")


def kill_the_subnet(project, status):
    os.kill(status["subnets"][0]["pid"], signal.SIGKILL)
    eventually(lambda: any(it["restarts"] for it in control.status(project.network)["subnets"]))
    (subnet,) = project.json("status")["subnets"]
    assert subnet["restarts"] == 1
    assert subnet["pid"] != status["subnets"][0]["pid"]


def kill_the_supervisor(project, status):
    os.kill(status["pid"], signal.SIGKILL)
    eventually(lambda: control.find(project.network) is None)
    assert project.json("status")["state"] == "stopped"


@pytest.mark.parametrize("interrupt", [stop, kill_the_subnet, kill_the_supervisor])
def test_a_restart_loses_nothing(deployed, interrupt):
    deployed.handle().add(7)
    ids, key, status = deployed.ids_file.read_text(), root_key(deployed), deployed.json("status")

    interrupt(deployed, status)

    assert deployed.cli("call", "tally", "add", "(1)").stdout == "(8 : nat64)\n"
    assert (deployed.ids_file.read_text(), root_key(deployed)) == (ids, key)
    assert control.status(deployed.network)["subnets"][0]["height"] > status["subnets"][0]["height"]


def test_a_network_whose_folder_is_deleted_gives_up_its_port(deployed):
    url = control.find(deployed.network).url
    shutil.rmtree(deployed.root / ".cannery")
    eventually(lambda: is_free(url))
    assert deployed.deploy() == {"tally": "installed"}


def test_a_damaged_log_is_refused_by_name_and_left_alone(deployed):
    deployed.handle().add(1)
    deployed.cli("stop")
    log = max(deployed.network.glob("current/subnet-0/log/0*"))
    damaged = bytearray(log.read_bytes())
    damaged[0] ^= 0xFF
    log.write_bytes(damaged)

    for args in (["start"], ["start", "--detach"], ["call", "tally", "total"]):
        assert f"{log.name} is damaged" in deployed.refuses(*args, status=1)

    assert log.read_bytes() == damaged
    assert deployed.json("status")["state"] == "stopped"
