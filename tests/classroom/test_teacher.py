"""What the teacher does, from the board and from a terminal."""

import csv
import io
import json
import signal
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from ipaddress import IPv4Address

import pytest

from cannery.workshop.classroom.serve import best_address
from cannery.workshop.classroom.store import open_store
from support.classroom import FIRST, Pupil, solution, teaching
from support.shorthand import T
from support.tally import eventually, tally

DRAFT = f"/lessons/{FIRST}/draft"


def test_a_students_code_and_last_calls(room, ada):
    ada.post(DRAFT, code="# typed", revision=0)
    assert room.order("student", student=ada.id)["code"][FIRST]["code"] == "# typed"

    canister = ada.deploy(tally())
    ada.call(canister, "add", "(2)")
    ada.call(canister, "refuse")

    seen = room.order("student", student=ada.id)
    assert seen["code"][FIRST] == {"language": "rust", "code": "// built", "trouble": None}
    calls = [(it["method"], it["answer"]["text"]) for it in seen["calls"]]
    assert calls == [("refuse", "no thanks"), ("add", "(2)")]


def test_a_reset_keeps_the_code_unless_it_is_asked_not_to(room, ada, bo):
    others = bo.deploy(tally())
    ada.post(DRAFT, code="# typed", revision=0)
    ada.call(ada.deploy(tally()), "add", "(2)")

    room.order("reset", student=ada.id)

    assert (ada.get()["canisters"], int(ada.get()["cycles"])) == ([], 50 * T)
    assert ada.get(f"/lessons/{FIRST}")["code"] == "# typed"
    assert ada.call(ada.deploy(tally()), "total") == "(0)"
    room.order("reset", student=ada.id, with_work=True)
    lesson = ada.get(f"/lessons/{FIRST}")
    assert lesson["code"] == lesson["starter"]
    assert bo.call(others, "version") == "(1)"


def test_a_new_link_replaces_the_old_and_a_removed_name_is_free(room, ada):
    me = ada.get()
    again = Pupil(room, room.order("new_link", student=me["id"]).partition("#me=")[2])

    assert ada.send("GET", "/api/v1/me").status_code == 401
    assert again.get()["principal"] == me["principal"]
    room.order("remove", student=me["id"])
    assert again.send("GET", "/api/v1/me").status_code == 401
    assert room.join(me["name"]).get()["principal"] != me["principal"]


def test_an_update_waits_while_the_network_is_paused(room, ada):
    canister = ada.deploy(tally())
    room.order("pause")

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ada.call, canister, "add", "(1)")
        eventually(lambda: room.order("student", student=ada.id)["calls"])
        assert ada.call(canister, "total") == "(0)"
        assert "paused" in ada.try_post(f"/lessons/{FIRST}/deploy", code="").text
        room.order("resume")
        assert waiting.result() == "(1)"


def test_a_subnet_halts_at_its_fifth_broken_node(room, ada):
    canister = ada.deploy(tally())
    for node in range(4):
        room.order("inject", subnet=0, fault={"crash": {"node": node}})
    assert ada.call(canister, "add", "(1)") == "(1)"

    room.order("inject", subnet=0, fault={"crash": {"node": 4}})

    assert ada.get()["clock"]["halts"]
    assert ada.try_post("/calls", canister=canister, method="add", arguments="(1)").is_client_error


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_all_survives_a_restart(cli, how):
    with teaching(cli, "--cycles", "7t") as room:
        link, ada = room.link, room.join("Ada")
        ada.post(DRAFT, code="# typed", revision=0)
        ada.call(canister := ada.deploy(tally()), "add", "(3)")
        assert "running already" in cli("workshop", "start", room.folder, status=1).stderr

        room.stop(how)
        room.start()

        assert room.link == link
        assert ada.get(f"/lessons/{FIRST}")["code"] == "# typed"
        assert ada.call(canister, "total") == "(3)"
        assert int(room.join("Bo").get()["cycles"]) == 7 * T
    for size, problem in ("64MiB", "fixed"), ("64", "from 64MiB to 4GiB"):
        assert problem in cli("workshop", "start", room.folder, "--memory", size, status=2).stderr


def test_a_roster_and_the_results(cli, write):
    names = ["=1+1", "@sum", "Zoë Ünal", 'a;=b,"c"']
    rows = "\r\n".join(['"{}";x'.format(it.replace('"', '""')) for it in names])
    roster = write(
        "roster.csv", f"\ufeffSpring term;\r\n;\r\nName;Mail\r\n{rows}\r\n;\r\n".encode()
    )
    with teaching(cli, "--roster", roster) as room:
        assert "not on the class list" in room.try_join("Eve").text
        zoe = room.join("zoe unal")
        assert zoe.submit("check", solution())["report"]["passed"]
        exported = room.order("results")

    printed = cli("workshop", "results", room.folder).stdout
    assert printed == exported
    table = list(csv.DictReader(io.StringIO(printed.removeprefix("\ufeff"))))
    assert [(it["name"], it["passed"]) for it in table] == [
        ("'=1+1", "0"),
        ("'@sum", "0"),
        ('a;=b,"c"', "0"),
        ("Zoë Ünal", "1"),
    ]
    as_json = json.loads(cli("workshop", "results", room.folder, "--json").stdout)
    assert sorted(it["name"] for it in as_json["students"]) == sorted(names)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--listen", "everywhere"], "an IPv4 address"),
        (["--url", "http://a/b"], "with no path"),
        (["--cycles", "5"], "at least 2,000,000,000,000"),
        (["--outcall-host", "https://example.com"], "a name such as example.com"),
        (["--canisters", "1"], "needs --canisters 2"),
    ],
)
def test_a_bad_option_is_named(cli, options, words):
    assert words in cli("workshop", "start", *options, status=2).stderr


def test_a_port_that_is_taken(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("workshop", "start", "--port", taken.getsockname()[1], status=1)
    assert "is taken" in done.stderr


def test_a_folder_that_is_not_a_class_is_left_alone(cli, write, tmp_path):
    write("notes/today.txt", "mine")
    assert "already in use" in cli("workshop", "start", "notes", status=2).stderr
    assert "There is no class" in cli("workshop", "results", "notes", status=2).stderr

    write("torn/class.sqlite", "not a database")
    assert "cannot be read" in cli("workshop", "start", "torn", status=1).stderr

    with open_store(tmp_path / "newer", may_create=True):
        pass
    with closing(sqlite3.connect(tmp_path / "newer" / "class.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    assert "is of version 2" in cli("workshop", "start", "newer", status=1).stderr


def test_the_link_has_the_address_on_the_rooms_network():
    own = {"lo": "127.0.0.1", "docker0": "172.17.0.1", "eth0": "169.254.3.4", "wlan0": "10.0.0.7"}

    assert str(best_address([(name, IPv4Address(it)) for name, it in own.items()])) == "10.0.0.7"
