"""What a student cannot reach."""

import json

import pytest

from cannery import Principal
from cannery.candid import management
from cannery.compiler.bundle import Bundle
from cannery.workshop import load_course
from support.classroom import FIRST, Pupil, teaching
from support.tally import tally

MEDDLER = """
from cannery.cdk import CallError, call_raw, update

@update
async def manage(method: str, arg: bytes) -> str:
    try:
        await call_raw("aaaaa-aa", method, arg)
    except CallError as error:
        return error.message
    return "done"
"""


def test_wrong_codes_are_refused_and_then_even_the_right_one(cli):
    with teaching(cli) as room:
        typed = f" {room.code[:4].lower()}-{room.code[4:]} "
        assert room.try_join("Ada", typed).status_code == 200

        statuses = []
        while 429 not in statuses and len(statuses) < 100:
            statuses.append(room.try_join("Eve", "WRONG").status_code)

        assert statuses[:10] == [403] * 10
        assert statuses[-1] == 429
        assert [it["name"] for it in room.order("board")["students"]] == ["Ada"]


@pytest.mark.parametrize("verb", ["board", "student", "results", "invite", "top_up", "pause"])
def test_the_teachers_orders_are_not_for_students(ada, verb):
    assert ada.send("POST", f"/_/control/{verb}", json={}).status_code == 403


@pytest.mark.parametrize(
    "route",
    [
        "/_/status",
        "/_/calls",
        "/_/dashboard/api/network",
        "/api/v2/status",
        "/static/../records.py",
        "/static/%2e%2e/records.py",
        "/class.sqlite",
        f"/api/v1/me/lessons/{FIRST}/solution",
    ],
)
def test_neither_the_network_nor_the_servers_files_are_served(ada, route):
    assert ada.send("GET", route).status_code == 404


def test_a_link_to_the_board_works_once(room):
    ticket = room.board_link().partition("ticket=")[2]

    statuses = [room.http.post("/board/enter", content=it).status_code for it in (ticket, ticket)]

    assert statuses == [200, 403]


def test_a_stranger_is_not_known(room):
    assert Pupil(room, "0" * 32).send("GET", "/api/v1/me").status_code == 401


def test_no_solution_check_or_untaken_hint_is_handed_out(ada):
    for language in ("python", "rust"):
        handout = ada.get(f"/handout?language={language}")["lessons"]
        for lesson, handed in zip(load_course().lessons, handout, strict=True):
            seen = json.dumps([handed, ada.get(f"/lessons/{lesson.name}")])
            checks = (lesson.folder / "checks.py").read_text()
            assert json.dumps(lesson.starter(language))[1:-1] in seen
            for secret in (lesson.solution(language), checks, *lesson.hints(language)):
                assert json.dumps(secret)[1:-1] not in seen


def test_a_classmates_code_log_and_calls_are_their_own(ada, bo):
    ada.post(f"/lessons/{FIRST}/draft", code="# mine", revision=0)
    canister = ada.deploy(tally())
    sent = ada.post("/calls", canister=canister, method="say", arguments='("my diary")')

    assert "my diary" in json.dumps(ada.get(f"/canisters/{canister}"))
    assert set(bo.get(f"/canisters/{canister}")) == {"id", "methods", "module_hash"}
    assert "# mine" not in bo.get(f"/lessons/{FIRST}")["code"]
    for route in ("", "/trace"):
        assert bo.send("GET", f"/api/v1/me/calls/{sent['request_id']}{route}").status_code == 404


def test_a_name_is_taken_once(room):
    room.join("José Núñez")

    assert room.try_join("nunez,  jose").status_code == 409
    for name in ("", " ", "a\x1b[31m", "a\u202eb", "x" * 61):
        assert room.try_join(name).status_code == 400


def test_nobody_mints_cycles_or_controls_a_classmates_canister(ada, bo):
    own, others = ada.deploy(MEDDLER), bo.deploy(tally())

    def manage(method, **request):
        arg = "".join(f"\\{it:02x}" for it in management().method(method).encode((request,)))
        return ada.call(own, "manage", f'("{method}", blob "{arg}")')

    barred = "Sender not authorized"
    assert barred in manage("provisional_top_up_canister", canister_id=Principal(own), amount=1)
    assert barred in manage("provisional_create_canister_with_cycles")
    assert barred in manage("create_canister")
    for method in ("stop_canister", "uninstall_code", "delete_canister"):
        assert "controllers" in manage(method, canister_id=Principal(others))
    assert ada.try_post("/calls", canister="aaaaa-aa", method="raw_rand").status_code == 404
    assert bo.call(others, "total") == "(0)"


def test_code_at_build_time_sees_no_file_of_the_servers(room, ada):
    code = f"""
import os
for path in ["main.py", {str(room.folder / "class.sqlite")!r}, "../output", {__file__!r}]:
    print(os.path.exists(path))
"""

    assert ada.submit("deploy", code)["printed"].split() == ["True", "False", "False", "False"]


def test_a_build_is_handed_nothing_from_outside_its_project(write):
    """Code can ask the compiler for a path itself, past Python's own `open`."""
    secret, bundle = write("secret.txt", "key"), Bundle(write("project/main.py", "x = 1").parent)

    assert b"x = 1" in bundle.file("main.py")
    for path in ("../secret.txt", str(secret), "..", str(secret.parent)):
        assert b"key" not in bundle.file(path) + bundle.folder(path)
