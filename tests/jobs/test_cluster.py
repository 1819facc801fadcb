import json
import signal
import socket
from itertools import cycle

import pytest
from hypothesis import HealthCheck, given, settings

from cannery import JobError
from cannery.flow import Runtime, apply, ray_client, select, shallow, strict
from jobs.programs import plain, programs, whole
from support.procedures import ADD, FILL, FOR_EVER, JOIN, SIZE, SPIN
from testing.canisters import FLAWED

MIB = 1 << 20


@pytest.fixture(scope="module")
def connected(cluster):
    """Connecting takes seconds, and a process's runtimes share the connection."""
    with Runtime(store=False, on=cluster.address):
        yield cluster


@pytest.fixture
def remote(connected):
    with Runtime(on=connected.address) as runtime:
        yield runtime


def node_of(runtime, thunk):
    before = runtime._cluster.ran_on.copy()
    runtime.eval(shallow(thunk))
    [node] = runtime._cluster.ran_on - before
    return node


@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(programs())
def test_the_result_and_the_bill_are_the_same_on_ray(connected, terms):
    program = whole(terms)
    with Runtime(store=False, on=connected.address) as remote:
        job = remote.run(program.value)
        assert remote._cluster.ran_on.total() == job.bill.invocations
    assert plain(job.value) == program.meaning
    assert job.bill == Runtime(store=False).run(program.value).bill


def test_a_thunk_runs_where_most_of_its_bytes_are(connected, remote, monkeypatch):
    made = [apply(FILL, it, (it + 1) * MIB) for it in range(6)]
    # Left to itself, Ray may make them all on one node.
    nodes, preferring = cycle(connected.node_ids), ray_client.preferring
    with monkeypatch.context() as patch:
        patch.setattr(ray_client, "preferring", lambda _: preferring(next(nodes)))
        homes = [node_of(remote, it) for it in made]
    assert set(homes) == set(connected.node_ids)

    for thunk, home in zip(made, homes, strict=True):
        assert node_of(remote, apply(SIZE, strict(thunk))) == home
    job = remote.run(apply(SIZE, strict(apply(JOIN, strict(made[0]), strict(made[5])))))
    assert (int(job.value), job.fetched) == (7 * MIB, 0)
    assert node_of(remote, apply(SPIN, 1, strict(made[0]), strict(made[4]))) == homes[4]


def test_what_stayed_on_the_cluster_is_made_again_without_it(remote):
    thunk = apply(FILL, 3, MIB)
    remote.eval(shallow(thunk))
    job = Runtime().run(thunk)
    assert (job.value.read(), job.ran) == (b"\3" * MIB, 1)


def test_a_failure_has_its_chain_and_stops_the_other_tasks(remote):
    endless = apply(SPIN, FOR_EVER, instructions=FOR_EVER)
    with pytest.raises(JobError, match="limit of 1000 instructions") as caught:
        remote.eval([endless, select(apply(SPIN, 10**6, instructions=1000), 0)])
    assert len(caught.value.chain) == 2
    assert int(remote.eval(apply(ADD, 1, 2))) == 3
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_commands_run_on_it(connected, cli, write):
    write("add.wasm", ADD.read())
    assert cli("job", "run", "add.wasm", 2, 3, "--on", connected.address).stdout == "5\n"

    write("flawed.wasm", FLAWED)
    line = "fuzz", "flawed.wasm", "--json", "--seeds", 2, "--runs", 5, "--method", "spin"
    there = cli(*line, "--on", connected.address)
    here = cli(*line)
    assert json.loads(there.stdout)["calls"] > 0
    assert here.stdout == there.stdout
    assert "Remembered from an earlier run: 2 of 2" in here.stderr


def test_a_cluster_that_is_not_there(connected, cli, write):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"ray://127.0.0.1:{unused.getsockname()[1]}"
        done = cli("job", "run", write("add.wasm", ADD.read()), "--on", address, status=1)
    assert done.stderr.startswith(f"Error: Cannot connect to {address}")


def test_a_job_outlives_the_node_that_has_its_data(connected, remote):
    """It comes last, since the node stays dead."""
    made = apply(FILL, 9, MIB)
    connected.kill_node(connected.node_ids.index(node_of(remote, made)))
    assert remote.eval(apply(JOIN, strict(made), b"!")).read() == b"\x09" * MIB + b"!"
