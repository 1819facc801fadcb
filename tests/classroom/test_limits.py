"""Each student's share of the class's machine."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from cannery import BuildError
from cannery.workshop import load_course
from cannery.workshop.classroom import builds
from cannery_emulator.outcalls import is_listed
from support import wat
from support.classroom import FIRST, teaching
from support.oracle import ORACLE
from support.shorthand import T
from support.site import serving
from support.tally import tally

LESSONS = FIRST, "queries-and-updates", "upgrades", "timers", "cycles"
PAGES_IN_LIMIT = 128 * 16


def test_the_oldest_lesson_makes_room_for_the_next(ada):
    done = [ada.submit("deploy", tally(), it) for it in LESSONS]

    # The last has a given canister too.
    assert [it["removed"] for it in done] == [[], [], [], [], list(LESSONS[:2])]
    assert {it["lesson"] for it in ada.get()["canisters"]} == set(LESSONS[2:])
    assert int(ada.get()["cycles"]) == (50 - 4 * 2) * T
    assert ada.call(done[-1]["canister"], "total") == "(0)"


def test_memory_ends_at_the_limit(ada):
    def growing(grow):
        refused = f"(if (i64.lt_s {grow} (i64.const 0)) (then unreachable))"
        return wat.canister(wat.update("grow", refused, wat.ic0("msg_reply")))

    most = PAGES_IN_LIMIT * 3 // 4
    heap = f"(i64.extend_i32_s (memory.grow (i32.const {most})))"
    for grow in (heap, wat.ic0("stable64_grow", most)):
        canister = ada.deploy(growing(grow), reinstall=True)
        sent = [ada.post("/calls", canister=canister, method="grow")["answer"] for _ in range(2)]
        assert [it["kind"] for it in sent] == ["reply", "reject"]

    too_large = wat.assemble(f"(module (memory {PAGES_IN_LIMIT + 1}))")
    assert "this network allows each" in ada.submit("deploy", too_large, reinstall=True)["problem"]


def test_a_loop_ends_at_the_instruction_limit(ada):
    answer = ada.post("/calls", canister=ada.deploy(tally()), method="churn")["answer"]

    assert answer["code"] == "IC0522"
    assert "limit of 4000000000 instructions" in answer["text"]


def test_a_build_is_stopped_in_time(monkeypatch):
    monkeypatch.setattr(builds, "SECONDS", 1)

    async def build():
        await builds.Builds().python(load_course().lesson(FIRST), b"while True: pass")

    with pytest.raises(BuildError, match="stopped after 1 second"):
        asyncio.run(build())


def test_a_build_is_refused_memory(ada):
    problem = ada.submit("deploy", "hoard = [bytes(1) * 2**30 for _ in range(3)]")["problem"]

    assert "MemoryError" in problem


def test_a_large_request_is_refused_unread(ada):
    assert ada.try_post(f"/lessons/{FIRST}/draft", code="x" * 2**20, revision=0).status_code == 413


def test_a_class_with_limits_of_its_own(cli):
    options = "--seats", 2, "--cycles", "3t", "--rate", 2
    with teaching(cli, *options) as room:
        ada, bo = room.join("Ada"), room.join("Bo")
        assert room.try_join("Cy").text == "The class is full."

        ada.deploy(tally())
        assert "Ask the teacher for a top-up" in ada.submit("deploy", tally(), "timers")["problem"]
        room.order("top_up", student=ada.id, cycles=T)
        ada.deploy(tally(), "timers")
        assert ada.get()["cycles"] == "0"

        with ThreadPoolExecutor(100) as pool:
            flood = list(pool.map(lambda _: ada.send("GET", "/api/v1/me").status_code, range(100)))
        assert set(flood) == {200, 429}
        assert bo.get()["name"] == "Bo"


def test_outcalls_go_only_to_the_hosts_that_the_teacher_lists(cli):
    with serving() as listed, serving() as other:
        host = listed.url.removeprefix("http://")
        with teaching(cli, "--outcall-host", host) as room:
            ada = room.join("Ada")
            oracle = ada.deploy(ORACLE.read_text())
            got = [ada.call(oracle, "fetch", f'("{it.url}/", opt 1000)') for it in (listed, other)]

    assert 'blob "42"' in got[0]
    assert f"outcalls only to {host}" in got[1]
    assert other.requests == []


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://Example.com/a", True),
        ("https://example.com:443", True),
        ("https://example.com:8443", False),
        ("https://api.example.com", False),
        ("https://example.com.example.org", False),
        ("https://example.com@example.org/", False),
        ("https://example.org/example.com", False),
        ("https://example.com:port", False),
    ],
)
def test_a_listed_host_is_matched_whole(url, expected):
    assert is_listed(url, ["example.com"]) is expected
