"""A student's work, through the routes that the page and the commands use."""

import gzip
import re

import pytest

from cannery.workshop import load_course
from support.classroom import FIRST, solution
from support.tally import tally

STARTER = load_course().lesson(FIRST).starter("python")
DRAFT = f"/lessons/{FIRST}/draft"


def test_a_canister_knows_who_calls_it(ada, bo):
    greeter = ada.deploy(solution())

    assert bo.call(greeter, "greet", '("Zoë")') == '("Hello, Zoë!")'
    for pupil in (ada, bo):
        assert pupil.get()["principal"] in pupil.call(greeter, "whoami")
    assert "2vxsx-fae" in ada.call(greeter, "whoami", anonymous=True)


def test_a_deploy_upgrades_and_a_reinstall_wipes(ada):
    canister = ada.deploy(tally(1))
    ada.call(canister, "add", "(5)")

    assert ada.deploy(gzip.compress(tally(2))) == canister
    assert [ada.call(canister, it) for it in ("version", "total")] == ["(2)", "(5)"]
    assert ada.submit("deploy", tally(3, upgrade_traps=True))["problem"]
    assert ada.call(canister, "version") == "(2)"
    ada.deploy(tally(3), reinstall=True)
    assert ada.call(canister, "total") == "(0)"


@pytest.mark.parametrize(
    ("code", "line", "words"),
    [
        ("x = 1\ndef broken(:\n", 2, "SyntaxError"),
        ("x = 1\n\ny = x / 0\n", 3, "ZeroDivisionError"),
        ("import pydantic\n", 1, "Use the standard library"),
        (b"\0asm\1\0\0\0\xff", None, "not valid"),
        (b"print(1)", None, "not a Wasm module"),
        (b"\x1f\x8bnot gzip", None, "damaged"),
        (gzip.compress(bytes(40 << 20)), None, "at most 32 MiB"),
    ],
    ids=range(7),
)
def test_what_does_not_build_is_explained_to_the_student_and_the_teacher(
    room, ada, code, line, words
):
    done = ada.submit("deploy", code)

    assert words in done["problem"]
    assert done["line"] == line
    assert "cannery-build" not in done["problem"]
    assert room.row(ada)["trouble"]["text"] == done["problem"][:300]
    assert ada.get()["canisters"] == []


def test_checks_change_nothing_of_the_class_and_the_board_follows_them(room, ada):
    before = room.order("board")["subnets"]
    for times in (1, 2, 3):
        assert not ada.submit("check", STARTER)["report"]["passed"]
        trouble = room.row(ada)["trouble"]
        assert (trouble["times"], trouble["is_stuck"]) == (times, times == 3)
    assert "It should reply 'Hello, Ada!'" in trouble["text"]

    assert ada.submit("check", solution())["report"]["passed"]

    row = room.row(ada)
    assert row["trouble"] is None
    assert row["work"][FIRST] == {"is_passed": True, "attempts": 4, "hints": 0}
    after = room.order("board")["subnets"]
    assert [it["totals"] for it in after] == [it["totals"] for it in before]


def test_a_draft_from_a_stale_tab_replaces_nothing(ada):
    assert ada.post(DRAFT, code="one", revision=0) == {"revision": 1}
    assert ada.post(DRAFT, code="one", revision=0) == {"revision": 1}

    assert ada.try_post(DRAFT, code="two", revision=0).status_code == 409
    assert ada.get(f"/lessons/{FIRST}")["code"] == "one"


def test_hints_come_one_at_a_time(room, ada):
    taken = [ada.post(f"/lessons/{FIRST}/hint?language=python") for _ in range(3)]

    assert [(len(it["hints"]), it["hints_left"]) for it in taken] == [(1, 1), (2, 0), (2, 0)]
    assert room.row(ada)["work"][FIRST]["hints"] == 2


def test_a_given_canister_is_on_the_subnet_that_its_lesson_names(ada):
    lesson = "consensus-and-subnets"
    till = ada.deploy(solution(lesson), lesson)

    sent = ada.post("/calls", canister=till, method="total", arguments='(vec {"tea"; "jam"})')

    assert sent["answer"]["text"] == "(8)"
    assert {it["name"]: it["subnet"] for it in ada.get()["canisters"]} == {"till": 0, "catalog": 1}
    trace = ada.get(f"/calls/{sent['request_id']}/trace")
    assert re.search(r"till\.total.*catalog\.prices", trace["text"], re.DOTALL)
    assert int(trace["cycles"]) > 0


def test_one_students_canister_calls_anothers(ada, bo):
    caller, callee = ada.deploy(tally()), bo.deploy(tally())

    sent = ada.post(
        "/calls", canister=caller, method="relay", arguments=f'(principal "{callee}", "total")'
    )

    names = ada.get(f"/calls/{sent['request_id']}")["names"]
    assert (names[caller], names[callee]) == ("greeter", f"greeter of {bo.get()['name']}")


def test_bad_arguments_name_the_method(ada):
    canister = ada.deploy(tally())

    refused = ada.try_post("/calls", canister=canister, method="add", arguments='("five")')

    assert (refused.status_code, "The arguments of add" in refused.text) == (400, True)
