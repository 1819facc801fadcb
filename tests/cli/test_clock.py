import httpx
import pytest

from cannery_emulator import control
from support.tally import eventually


@pytest.fixture
def served(shared):
    yield shared
    control.order(shared.network, "resume")


def blocks(project):
    url = f"{control.find(project.network).url}/_/dashboard/api/network"
    return httpx.get(url, trust_env=False, timeout=120).json()["subnets"][0]["totals"]["blocks"]


@pytest.mark.parametrize("command", ["show", "pause"])
def test_it_never_starts_the_network(project, command):
    assert "not running" in project.refuses("clock", command, status=1)
    assert not project.network.exists()


def test_a_paused_network_makes_only_the_blocks_that_it_is_asked_for(served):
    kv = served.handle()
    total = kv.total()
    assert served.cli("clock", "pause").stdout.startswith("The network is paused.\nsubnet 0: ")
    call = kv.add.submit(1)
    before = blocks(served)
    assert kv.total() == total
    assert "paused" in served.cli("status").stdout

    stepped = served.json("clock", "step", 3)

    assert (stepped["is_paused"], blocks(served)) == (True, before + 3)
    assert served.json("status")["is_paused"] is True
    assert call.result() == total + 1


def test_a_command_says_that_it_waits_for_a_paused_network(served):
    served.cli("clock", "pause")
    with served.cli.spawn("call", "tally", "add", "(0)") as waiting:
        assert "cannery clock resume" in waiting.stderr.readline()
        assert served.json("clock", "resume")["is_paused"] is False
        assert waiting.wait(120) == 0


def test_time_moves_for_canisters_and_agents_are_not_locked_out(served):
    kv, week = served.handle(), 7 * 86_400 * 10**9
    total = kv.total()
    kv.arm(week - 3600 * 10**9)
    [before] = served.json("clock", "show")["subnets"]

    [after] = served.json("clock", "advance", "1w")["subnets"]

    assert week <= after["time_ns"] - before["time_ns"] < week + 3600 * 10**9
    eventually(lambda: kv.total() == total + 1000)
    assert kv.add(1) == total + 1001


def test_on_a_paused_network_time_moves_with_the_next_step(served):
    [before] = served.json("clock", "pause")["subnets"]
    assert "next block" in served.cli("clock", "advance", "1d").stderr
    [after] = served.json("clock", "step")["subnets"]
    assert after["time_ns"] - before["time_ns"] >= 86_400 * 10**9


@pytest.mark.parametrize(
    ("duration", "message"),
    [("soon", "'soon' is not a duration"), ("0", "more than 0"), ("99999w", "year 2554")],
)
def test_a_wrong_duration_is_refused(served, duration, message):
    assert message in served.refuses("clock", "advance", duration)
