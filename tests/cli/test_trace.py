"""`cannery trace`, `cannery call --trace` and `cannery bill`, on a network of two subnets."""

import json
import os
import pty
import re
import subprocess
import termios
from contextlib import suppress

import pytest

from support.prices import Prices
from support.tally import eventually
from support.wat import canister, hook

SUBNETS = """
    [[network.subnets]]
    [[network.subnets]]
    nodes = 34
    [canisters.ledger]
    subnet = 1
"""


@pytest.fixture
def shop(project, write):
    project.declare(shop={}, ledger={})
    write("cannery.toml", SUBNETS)
    project.cli("deploy")
    return project


def relay(shop, method, *options):
    arguments = f'(principal "{shop.id("ledger")}", "{method}")'
    return shop.cli("call", "shop", "relay", arguments, *options)


def test_call_shows_its_trace_beside_the_reply_and_trace_shows_it_again(shop):
    done = relay(shop, "fail", "--trace")
    *tree, totals = done.stderr.splitlines()
    assert done.stdout == "()\n"
    assert tree[1].endswith(f'shop.relay(principal "{shop.id("ledger")}", "fail") from default')
    for part in "├─ ledger.fail()", "✗ update failed", "no thanks", "● reject callback committed":
        assert part in done.stderr
    assert (
        re.findall(r"([\d,]+) (?:instructions|cycles)", totals)
        == tree[1].split("shop.")[0].split()[-2:]
    )
    again = shop.cli("trace")
    assert again.stdout.splitlines() == tree
    assert re.fullmatch(r"Call [0-9a-f]{8} to shop.relay at .* UTC.\n", again.stderr)

    assert (
        "← rejected CANISTER_ERROR" in shop.cli("call", "shop", "fail", "--trace", status=1).stderr
    )
    told = shop.json("call", "ledger", "echo", '("hi")', "--trace")["trace"]
    assert told == shop.json("trace")
    assert [(it["name"], it["reply"]["candid"]) for it in told["calls"]] == [("ledger", '("hi")')]


def test_a_call_is_found_in_the_list_and_replayed_once_it_is_forgotten(shop):
    made = json.loads(relay(shop, "add", "--trace", "--json").stdout)
    first, name = made["trace"], made["trace"]["request_id"][:8]
    shop.cli("call", "shop", "arm", "(0)")
    eventually(lambda: shop.handle("shop").total() == 1000)

    [line] = (it for it in shop.cli("trace", "--list").stdout.splitlines() if it.startswith(name))
    assert line.split()[3:7] == [
        "update",
        *(f"{made[it]:,}" for it in ("instructions", "cycles")),
        "shop.relay",
    ]
    assert "task" not in {it["kind"] for it in shop.json("trace", "--list")["calls"]}
    tasks = [it for it in shop.json("trace", "--tasks")["calls"] if it["kind"] == "task"]
    assert "shop.canister_global_timer" in shop.cli("trace", tasks[0]["id"]).stdout
    newest = shop.json("trace", "--canister", "ledger", "--limit", "1")["calls"]
    assert [it["id"] for it in newest] == [first["id"]]

    query = shop.json("call", "shop", "total", "--trace")["trace"]["request_id"]
    bill = shop.json("bill", name, "--per-day", "1")
    shop.cli("stop")
    assert without_steps(shop.json("trace", name.upper())) == without_steps(first)
    assert shop.json("bill", name, "--per-day", "1")["canisters"] == bill["canisters"]
    assert "shop.arm(0)" in shop.cli("trace").stdout
    assert "It holds updates" in shop.refuses("trace", query, status=1)
    listed = shop.cli("trace", "--canister", "shop").stdout.splitlines()
    assert [it.split()[3:] for it in listed[1:]] == [
        ["update", "-", "-", f"shop.{it}"] for it in ("relay", "arm")
    ]
    assert listed[1].startswith(name)
    assert shop.json("status")["state"] == "stopped"
    shop.cli("start", "--detach")
    assert without_steps(shop.json("trace", first["id"])) == without_steps(first)


def without_steps(trace):
    """A replay numbers the steps of all subnets together."""
    return re.sub(r'"step": \d+', "", json.dumps(trace))


def test_a_call_too_large_for_the_network_to_remember_is_traced_by_replay(deployed):
    done = deployed.cli("call", "tally", "echo", f'("{"x" * 100_000}")', "--update", "--trace")
    assert done.stderr.count("…[99,901 more characters]") == 2
    tally = deployed.handle()
    deployed.connect().management.upload_chunk({"canister_id": tally.id, "chunk": bytes(300_000)})
    assert "…[299,967 more bytes]" in deployed.cli("trace").stdout


def test_a_call_to_a_checkpoint_is_traced_too(deployed):
    deployed.cli("checkpoint", "save", "then")
    done = deployed.cli("call", "tally", "add", "(5)", "--checkpoint", "then", "--trace")
    assert "tally.add(5) from default" in done.stderr


def test_a_connected_network_tells_what_it_remembers_and_is_not_replayed(deployed):
    url = deployed.json("status")["url"]
    deployed.sections = {
        "networks": [{"name": "far", "mode": "connected", "url": url, "root-key": "fetch"}],
        "environments": [{"name": "staging", "network": "far"}],
    }
    deployed.declare(tally={})
    made = deployed.json("call", deployed.id(), "add", "(5)", "-e", "staging")
    assert f"{deployed.id()}.add(5)" in deployed.cli("trace", "-e", "staging").stdout
    assert deployed.json("bill", "-e", "staging", "--per-day", "1")["total"] == made["cycles"]
    assert "remembers no call" in deployed.refuses("trace", "0" * 8, "-e", "staging", status=1)
    assert "for the local network" in deployed.refuses("bill", "--idle", "-e", "staging")


def test_perfetto_gets_a_file(shop):
    relay(shop, "add")
    assert shop.cli("trace", "--perfetto", "relay.json").stdout == ""
    events = json.loads((shop.root / "relay.json").read_text())["traceEvents"]
    assert {it["args"]["name"] for it in events if it["name"] == "thread_name"} == {
        "shop",
        "ledger",
    }
    assert "No such file" in shop.refuses("trace", "--perfetto", "absent/relay.json", status=1)


def on_a_terminal(cli, *args, columns, **env):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    invocation = cli._invocation(args, None, {"TERM": "xterm", "NO_COLOR": "", **env})
    with subprocess.Popen(**invocation, stdout=theirs, stderr=subprocess.DEVNULL):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # Linux's way of saying that the other end has closed
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    return shown.decode()


def test_a_terminal_gets_colours_and_wrapped_lines_and_no_escape_of_a_canisters(deployed):
    deployed.cli("call", "tally", "say", r'("\1b]0;title\07 ' + "word " * 20 + '")')
    coloured = on_a_terminal(deployed.cli, "trace", columns=70)
    plain = on_a_terminal(deployed.cli, "trace", columns=70, NO_COLOR="1")
    assert re.sub(r"\x1b\[\d+m", "", coloured) == plain != coloured
    assert all(len(it) <= 70 and it.isprintable() for it in plain.splitlines())
    assert r"log: \x1b]0;title\x07" in plain
    assert plain.count("word") == 40


def test_a_bill_is_of_the_last_update_and_can_be_repriced_and_projected(shop):
    made = json.loads(relay(shop, "add", "--trace", "--json").stdout)
    used = made["trace"]["calls"][1]["instructions"]
    shop.cli("call", "shop", "total")

    def ledger(*options):
        bill = shop.json("bill", *options)
        return next(it for it in bill["canisters"] if it["name"] == "ledger")

    assert shop.json("bill")["total"] == made["cycles"]
    assert ledger()["fees"] == {"instructions": Prices(34).execution(used)}
    assert ledger("--nodes", "7")["fees"] == {"instructions": Prices(7).execution(used)}
    assert ledger("--profile", "2025-10")["tariff"]["profile"] == "2025-10"

    month = shop.json("bill", "--per-day", "1000")["projection"]
    assert month["per_day"] - month["idle_per_day"] == 1000 * made["cycles"]
    shown = shop.cli("bill", "--per-day", "1000").stdout
    assert shown.startswith(f"The call cost {made['cycles']:,} cycles")
    assert f"At 1,000 calls a day, a month costs {month['per_month']:,} cycles" in shown


def test_an_idle_hour_shows_what_a_heartbeat_costs_and_leaves_the_network_alone(project):
    project.module("heart", canister(hook("heartbeat")))
    project.declare(heart={}, tally={})
    project.cli("deploy")
    project.cli("stop")
    saved = project.json("checkpoint", "list")
    heart, still = project.json("bill", "--idle")["projection"]["canisters"]
    assert (heart["name"], still["name"], still["work_per_day"]) == ("heart", "tally", 0)
    assert heart["work_per_day"] == pytest.approx(86_400 * 5_000_000, rel=1e-3)
    assert heart["days_until_frozen"] == pytest.approx(99.5e12 / heart["per_day"], rel=1e-2)
    shown = project.cli("bill", "--idle", "--seconds", "120", "--nodes", "34").stdout
    assert shown.startswith("A period of 2 minutes would cost about")
    assert project.json("checkpoint", "list") == saved
    assert project.json("status")["state"] == "stopped"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trace", "There is no network yet"),
        ("trace --list", "There is no network yet"),
        ("bill --idle", "There is no network yet"),
        ("trace abc", "8 or more digits"),
        ("trace ../status", "neither a call's id"),
        ("trace 12345678 --list", "takes no ID"),
        ("bill --nodes 0", "1 to 100 nodes"),
        ("bill --profile 1999", "no profile"),
        ("bill --per-day -1", "A rate is"),
        ("bill --idle --per-day 5", "--idle bills a period"),
        ("bill --seconds 5", "goes with --idle"),
    ],
)
def test_a_slip_is_named_and_starts_no_network(project, line, message):
    assert message in project.refuses(*line.split())
    assert not project.network.exists()
