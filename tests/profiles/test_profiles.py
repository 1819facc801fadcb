import json
import random
import re
from xml.etree import ElementTree

import pytest

from cannery import Network, Reject, Subnet, UsageError
from cannery.profiles.names import brief, package
from profiles.canisters import HOSTILE, HOSTILE_METHOD, HOSTILE_NAMES, WORKER
from support.node import chromium
from support.wat import words

SVG = "{http://www.w3.org/2000/svg}"


def run(net, canister, method, *numbers):
    call = net.submit(canister, method, words(*numbers))
    net.settle()
    return call


def profile_of(*numbers, method="work"):
    net = Network()
    worker = net.deploy(WORKER)
    with net.profiling():
        return run(net, worker, method, *numbers).profile


def hostile_profile():
    net = Network()
    canister = net.deploy(HOSTILE)
    with net.profiling():
        return run(net, canister, HOSTILE_METHOD).profile


def assert_adds_up(profile, instructions):
    assert profile.instructions == instructions
    assert sum(it.own + it.pages for it in profile.functions.values()) == instructions
    assert sum(int(it.rpartition(" ")[2]) for it in profile.folded().splitlines()) == instructions
    assert sum(it["own"] for it in profile.to_json()["frames"]) == instructions


def changes(before, after):
    """What each function gained, in instructions of its own and in page charges."""
    old = before.functions
    gains = {
        name: (it.own - old[name].own, it.pages - old[name].pages)
        for name, it in after.functions.items()
        if name in old
    }
    return {name: it for name, it in gains.items() if any(it)}


def test_more_turns_of_a_loop_go_to_its_function_alone():
    # A turn is six operators of one instruction each, and a branch, which costs two.
    assert changes(profile_of(1, 0, 0), profile_of(1001, 0, 0)) == {"spin": (8_000, 0)}


def test_page_charges_fall_on_the_function_that_touched_the_memory():
    few, many = profile_of(1, 1, 0), profile_of(1, 21, 0)

    assert list(changes(few, many)) == ["touch"]
    assert many.functions["touch"].pages == 21 * few.functions["touch"].pages > 0
    assert ";work;touch;[page charges] " in many.folded()
    assert many.page_charges == sum(it.pages for it in many.functions.values())
    assert_adds_up(many.without_pages(), many.instructions - many.page_charges)
    assert many.without_pages().functions["touch"][:2] == (many.functions["touch"].own, 0)


@pytest.mark.parametrize("depth", [10, 5_000])
def test_recursion_counts_once_however_deep(depth):
    profile = profile_of(1, 0, depth)

    assert profile.functions["descend"].total == profile.functions["descend"].own
    ElementTree.fromstring(profile.svg())
    assert json.loads(json.dumps(profile.to_json()))["instructions"] == profile.instructions


@pytest.mark.parametrize("seed", range(3))
def test_profiles_add_up_and_change_no_count_and_no_hash(seed):
    choices = random.Random(seed)
    watched, plain = (Network(profile=["2026-08", "2025-10"][seed % 2]) for _ in range(2))
    worker, _ = watched.deploy(WORKER), plain.deploy(WORKER)
    for _ in range(40):
        method = choices.choice(["work", "look", "crash", "arm"])
        numbers = choices.randrange(3000), choices.randrange(36), choices.randrange(700)
        with watched.profiling():
            call = run(watched, worker, method, *numbers)
        twin = run(plain, plain.canister(worker), method, *numbers)

        assert_adds_up(call.profile, twin.instructions)
        assert (call.instructions, call.cycles) == (twin.instructions, twin.cycles)
        assert watched.state_hash() == plain.state_hash()


@pytest.mark.parametrize(("method", "turns"), [("work", 300_000_000), ("look", 2**62)])
def test_so_do_a_message_of_several_rounds_and_one_that_reaches_the_limit(method, turns):
    plain = Network()
    worker, watched = plain.deploy(WORKER), plain.fork()

    with watched.profiling():
        call = run(watched, worker, method, turns, 9, 0)

    assert_adds_up(call.profile, run(plain, worker, method, turns, 9, 0).instructions)
    assert call.instructions > 2 * 10**9
    assert watched.state_hash() == plain.state_hash()


def test_a_block_has_one_profile_of_its_calls_queries_and_timers():
    net = Network()
    worker = net.deploy(WORKER)

    with net.profiling() as block:
        arm = run(net, worker, "arm")
        with net.profiling() as inner, net.rollback():
            net.query(worker, "look", words(1, 0, 0))
        net.advance(1)
    run(net, worker, "work", 1, 0, 0)

    messages = {
        name.removeprefix(str(worker.id)): it for name, it in block.profile.root.children.items()
    }
    assert messages.keys() == {".arm", ".look", " (global timer)"}
    assert messages[".arm"].total == arm.instructions
    assert messages[".look"].total == inner.profile.instructions
    assert any(stack[-1] == "spin" and "timer" in stack[0] for stack, _ in block.profile.stacks())


def test_a_deploy_adds_up_with_the_work_that_is_not_wasm():
    net = Network()
    empty = net.management.provisional_create_canister_with_cycles({})["canister_id"]
    request = {"mode": {"install": None}, "canister_id": empty, "wasm_module": WORKER, "arg": b""}

    with net.profiling():
        call = net.management.install_code.call(request)

    assert_adds_up(call.profile, call.instructions)
    assert call.profile.functions["[system] install_code"].own > 0


def test_profiling_ends_with_its_block_and_is_not_forked():
    net = Network()
    worker = net.deploy(WORKER)
    with pytest.raises(Reject), net.profiling():  # noqa: PT012
        fork = net.fork()
        net.update(worker, "crash", words(1, 0, 0))

    for it in (net, fork):
        with pytest.raises(UsageError, match=r"net\.profiling\(\)"):
            _ = run(it, it.canister(worker), "work", 1, 0, 0).profile
    with pytest.raises(UsageError, match="'python' or 'wasm', not 'rust'"), net.profiling("rust"):
        pass


def test_a_block_in_which_nothing_ran_can_still_be_shown():
    with Network().profiling() as block:
        pass

    assert (str(block.profile), block.profile.folded()) == ("0 instructions", "")
    assert "Nothing ran" in "".join(ElementTree.fromstring(block.profile.svg()).itertext())


def test_rust_and_python_functions_are_named_across_subnets(in_project):
    net = Network([Subnet(), Subnet()])
    grades, collatz = net.deploy("grades"), net.deploy("collatz", subnet=1)
    plain, deep = net.fork(), net.fork()

    with net.profiling():
        call = grades.ask.call(collatz.id, 7)
    with deep.profiling("wasm"):
        in_wasm = deep.canister(grades).ask.call(collatz.id, 7).profile
    twin = plain.canister(grades).ask.call(collatz.id, 7)

    profile = call.profile
    assert_adds_up(profile, twin.instructions)
    assert_adds_up(in_wasm, twin.instructions)
    assert net.state_hash() == plain.state_hash() == deep.state_hash()
    messages = {"grades.ask", "collatz.walk", "grades.ask (reply callback)"}
    assert profile.root.children.keys() == messages
    assert profile.functions["collatz::steps_from"].own > 0  # although it is shrunk and gzipped
    assert next(iter(profile.functions)) == "fibonacci (scale.py)"
    assert "ask (grades.py);fibonacci (scale.py);fibonacci (scale.py) " in profile.folded()
    assert "fibonacci (scale.py)" not in in_wasm.functions


def test_hostile_names_stay_text():
    profile = hostile_profile()

    assert set(HOSTILE_NAMES) <= profile.functions.keys()
    for text in (str(profile), profile.folded(), profile.svg()):
        assert not re.search("[\0\x07\x1b\r\u202e]", text)
        assert len(text) < 20_000
    assert "more characters]" in str(profile)
    stacks = [it.rpartition(" ")[0].count(";") + 1 for it in profile.folded().splitlines()]
    assert stacks == [len(stack) for stack, _ in profile.stacks()]
    drawn = ElementTree.fromstring(profile._repr_svg_())
    assert {it.tag.removeprefix(SVG) for it in drawn.iter()} == {"svg", "title", "text", "rect"}
    assert set(HOSTILE_NAMES[:3]) <= {it.get("aria-label") for it in drawn.iter(f"{SVG}text")}


def test_a_browser_draws_boxes_to_scale_and_zooms_and_runs_no_name(tmp_path):
    profile = hostile_profile()
    profile.save(file := tmp_path / "new" / "flame.svg")
    box = 'text[aria-label*="nope"]'
    share = """(() => {
        const width = (it) => it.querySelector("rect").getBoundingClientRect().width;
        const boxes = [...document.getElementById("frames").children];
        return width(boxes.find((it) => it.textContent.includes("nope"))) / width(boxes[0]);
    })()"""
    expected = profile.functions[HOSTILE_NAMES[2]].total / profile.instructions

    with chromium() as browser:
        browser.open(file.as_uri())
        assert browser.evaluate(share) == pytest.approx(expected, abs=0.002)
        browser.click(box)
        assert browser.evaluate(share) == pytest.approx(1, abs=0.002)
        browser.press("Escape")
        assert browser.evaluate(share) == pytest.approx(expected, abs=0.002)
        assert browser.evaluate("document.title").endswith(r".<b>\x1b[2J")
        assert browser.evaluate("document.querySelectorAll('script, image').length") == 1
        assert browser.seen() == {"origins": ["null"], "errors": []}


@pytest.mark.parametrize(
    ("name", "short", "home"),
    [
        ("a::b::Map<K,V>::insert", "Map::insert", "a"),
        ("<alloc::vec::Vec<T> as core::ops::Drop>::drop", "Vec::drop", "alloc"),
        ("core::ptr::drop_in_place::<fn(u8) -> a::B>", "core::drop_in_place", "core"),
        ("serde::de::<impl serde::De for alloc::String>::read", "String::read", "serde"),
        ("kv::store::get::{{closure}}", "kv::get::{{closure}}", "kv"),
        ("Tree.put (/python/packages/cannery/tree.py)", "Tree.put (cannery/tree.py)", "cannery"),
        ("memcpy", "memcpy", ""),
    ],
)
def test_labels_keep_the_part_of_a_name_that_tells(name, short, home):
    assert (brief(name), package(name)) == (short, home)
