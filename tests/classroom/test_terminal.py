"""A student who works in an editor of their own."""

import json

import pytest

from cannery.workshop import load_course
from support.classroom import FIRST, solution
from support.tally import tally


def test_from_joining_to_passing(cli, room, bo, tmp_path):
    assert "--name" in cli("workshop", "join", room.link, status=2).stderr
    cli("workshop", "join", room.link, "--name", "Tess")
    cli.cwd = tmp_path / "lessons" / "01-first-canister"
    assert "Your first canister" in cli("workshop", "read").stdout
    assert "Deploy it first" in cli("workshop", "call", "greeter", "greet", status=2).stderr
    assert "FAIL  greet uses the name" in cli("workshop", "test", status=1).stdout
    assert json.loads(cli("workshop", "hint", "--json").stdout)["left"] == 1

    (cli.cwd / "main.py").write_text(solution())

    assert "installed" in cli("workshop", "deploy").stdout
    done = cli("workshop", "call", "greeter", "greet", '("Ada")', "--trace")
    assert (done.stdout, "greeter.greet" in done.stderr) == ('("Hello, Ada!")\n', True)
    assert "2 of 2 checks pass" in cli("workshop", "test").stdout
    [row] = [it for it in room.order("board")["students"] if it["name"] == "Tess"]
    assert row["work"][FIRST] == {"is_passed": True, "attempts": 2, "hints": 1}

    bo.deploy(tally())
    done = cli("workshop", "call", f"{bo.get()['name']}/greeter", "refuse", status=1)
    assert "no thanks" in done.stderr


def test_rust_is_built_on_the_students_machine(cli, ada, tmp_path):
    cli("workshop", "join", ada.get()["link"], "--language", "rust")
    cli.cwd = tmp_path / "lessons" / "01-first-canister"
    (cli.cwd / "src" / "lib.rs").write_text(load_course().lesson(FIRST).solution("rust"))

    canister = json.loads(cli("workshop", "deploy", "--json").stdout)["canister"]

    assert ada.call(canister, "greet", '("Ada")') == '("Hello, Ada!")'
    cli("workshop", "test")
    assert ada.get()["lessons"][0]["is_passed"]


def test_what_was_typed_in_the_page_comes_along(cli, ada, tmp_path):
    ada.post(f"/lessons/{FIRST}/draft", code="# typed", revision=0)

    cli("workshop", "join", ada.get()["link"])

    assert (tmp_path / "lessons" / "01-first-canister" / "main.py").read_text() == "# typed"
    assert "lesson's folder" in cli("workshop", "deploy", cwd=tmp_path / "lessons", status=2).stderr


def test_a_wrong_code_makes_no_folder(cli, room, tmp_path):
    done = cli("workshop", "join", f"{room.url}/#join=WRONG", "--name", "Eve", status=1)

    assert "not this class's code" in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("link", ["", "ABCD", "http://127.0.0.1:1/", "file:///a#join=A"])
def test_what_is_not_a_link(cli, link):
    assert "not a class's link" in cli("workshop", "join", link, status=2).stderr
