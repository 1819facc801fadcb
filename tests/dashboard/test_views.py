"""What each view shows, in Chromium."""

import pytest

from cannery_emulator.plan import Plan
from support.penpal import BEATING, Penpal
from support.served import serving
from support.tally import eventually, tally


def tile(name):
    return f".tiles div:has(dt:text-is('{name}')) dd"


def number(text):
    return 0 if text == "\N{EN DASH}" else int(text.replace(",", ""))


def test_each_view_of_an_empty_network_says_what_would_be_there(browser, tmp_path):
    with serving(tmp_path) as empty:
        for view, words in [
            ("", "There have been no calls"),
            ("canisters", "There are no canisters yet"),
            ("calls", "There have been no calls"),
            ("checkpoints", "None is saved"),
        ]:
            browser.open(empty.address(view))
            browser.wait(f"main:not([aria-busy]) .empty:has-text('{words}')")


def test_blocks_arrive_without_a_reload(page, served):
    assert [len(page.texts(f"[aria-label='Subnet {it}'] .node")) for it in ("app", "small")] == [
        13,
        4,
    ]
    kv = served.net.deploy(tally(), subnet=1)
    served.name(kv, "live").add(1)
    served.order("step")

    height = served.subnets()[1]["height"]
    page.wait(f"[aria-label='Subnet small'] .chain li:first-child b:text-is('{height}')")
    page.wait("[aria-label='Latest calls'] tr:has-text('live') a:text-is('add')")


def test_canisters_are_paged_and_found_by_name_id_and_subnet(page, served):
    made = [served.net.deploy(tally(), subnet=0) for _ in range(26)]
    needle = served.name(served.net.deploy(tally(), subnet=1), "Needle")
    ids = "tbody a.id"

    page.open(served.address("canisters", subnet=0))
    page.wait(".pager :text('Page 1 of 2')")
    first = page.texts(ids)
    page.click("button:text('Next')")
    page.wait(f"{ids}:text-is('{made[-1].id}')")
    listed = first + page.texts(ids)
    assert (len(first), len(listed)) == (25, len(set(listed)))
    assert {str(it.id) for it in made} <= set(listed)
    assert str(needle.id) not in listed

    page.select("select", "All subnets")
    for search, found in [("need", needle), (str(made[3].id)[:11], made[3])]:
        page.fill("[type=search]", search)
        eventually(lambda found=found: page.texts(ids) == [str(found.id)])
    page.fill("[type=search]", "?")
    page.wait(".empty:text('No canister matches')")


def test_a_canister_shows_its_cycles_and_memory_over_time_and_its_log(page, served):
    kv = served.net.deploy(tally(), cycles=10**12)
    page.open(served.address("canister", canister=kv.id))
    page.wait(".empty:text('It has printed nothing')")

    kv.say("first words")
    served.net.management.provisional_top_up_canister({"canister_id": kv.id, "amount": 4 * 10**12})

    page.wait(".log pre:text-is('first words')")
    page.wait(".chart[aria-label^='Cycles:'][aria-label$=' to 4.5 T']")
    page.wait(".chart[aria-label^='Memory:']")
    status = served.net.management.canister_status({"canister_id": kv.id})
    page.wait(f".tiles [title='{status['memory_size']:,} bytes']")
    page.wait(f".tiles [title='{status['idle_cycles_burned_per_day']:,}']")
    assert page.text(tile("Frozen in, if idle")).endswith("years")


@pytest.fixture
def penpals(served):
    here, there = (Penpal.deploy(served.net, subnet) for subnet in range(2))
    return served.name(here, "sender"), served.name(there, "reader")


def test_a_call_across_subnets_is_a_diagram_with_a_bill_that_adds_up(page, served, penpals):
    sender, reader = penpals

    def balance(canister):
        """Less the rent, which is no call's."""
        summary = served.http.get(f"/_/canisters/{canister.id}").json()
        return int(summary["balance"]) + int(summary["spent"].get("storage", 0))

    before = [balance(it) for it in penpals]
    (call := sender.send(reader, cycles=1_000_000)).result()
    changes = [balance(it) - old for it, old in zip(penpals, before, strict=True)]

    page.open(served.address("calls", canister=sender.id))
    page.wait(f"tr:has(a:text-is('send')) [title='{call.cycles:,}']")
    page.click("a:text-is('send')")
    page.wait("h1:text-is('sender.send')")

    assert page.texts(".lane b") == ["owner", "sender", "reader"]
    assert page.texts(".lane .quiet") == ["caller", "subnet app", "subnet small"]
    steps = page.evaluate("[...document.querySelectorAll('.step')].map((it) => it.className)")
    assert [it.removeprefix("step ") for it in steps] == [
        "request right",
        "execution self",
        "request right",
        "execution self",
        "reply left",
        "execution self",
        "reply left",
    ]
    assert page.texts(".carried") == ["1 M cycles", "500 K cycles"]
    shown = [page.text(f".bill tr:has-text('{it}') td:last-child") for it in ("sender", "reader")]
    assert list(map(number, shown)) == changes

    page.click(".step.execution >> nth=1")
    page.wait(".details:has-text('Its changes were committed')")


def test_an_open_call_is_drawn_as_it_goes_on(page, served, penpals):
    sender, reader = penpals
    served.order("inject", subnet=0, fault={"stall": {"to": 1}})
    sender.send(reader)
    page.open(served.address("calls", canister=sender.id))
    page.click("a:text-is('send')")
    page.wait(".heading .badge:text-is('open')")

    served.order("heal", subnet=0, fault=None)

    page.wait(".heading .badge:text-is('replied')")
    assert len(page.texts(".step.reply")) == 2


def test_heartbeats_can_be_hidden_so_that_older_calls_show(page, served):
    heart = Penpal.deploy(served.net, module=BEATING)
    heart.write(1).result()
    for _ in range(101):
        served.order("step")

    page.open(served.address("calls", canister=heart.id))
    page.wait("h1:has-text('Calls to')")
    assert page.texts("tbody a") == ["canister_heartbeat"] * 100
    page.click("label:has-text('Hide')")

    page.wait("tbody tr:first-child a:text-is('read')")
    served.order("resume")
    served.net.management.stop_canister({"canister_id": heart.id})


def test_a_trap_is_drawn_with_its_reject(page, served):
    caller, callee = served.net.deploy(tally()), served.net.deploy(tally())
    caller.relay(callee.id, "fail")

    page.open(served.address("call", name=served.last_call(caller)["request_id"]))
    page.click(".step:has(.trapped)")

    assert "no thanks" in page.text(".details")
    assert page.text(".step.reject .words").startswith("IC0503 'no thanks'")


@pytest.mark.parametrize(
    ("view", "parameters", "words"),
    [
        ("canister", {"canister": "nonsense"}, "is not a principal"),
        ("canister", {"canister": "2vxsx-fae"}, "has no canister 2vxsx-fae"),
        ("call", {"name": "0" * 64}, "in no recent block"),
        ("canisters", {"page": "-1"}, "The page is from 1"),
        ("canisters", {"subnet": "2"}, "The subnet is from 0 to 1"),
    ],
)
def test_a_wrong_address_says_what_is_wrong(visitor, served, view, parameters, words):
    visitor.open(served.address(view, **parameters))
    assert words in visitor.text(".lost")


def test_the_page_says_when_the_network_has_stopped(browser, tmp_path):
    with serving(tmp_path) as served:
        browser.open(served.link())
        browser.wait("#clock :text('Running')")
    browser.wait("#clock :text('Offline')")
    assert "cannery start" in browser.text("#banners")


def test_queries_show_whichever_replica_answered(tmp_path):
    with serving(tmp_path, Plan(replicas=2)) as served:
        kv = served.net.deploy(tally())
        for word in "abcd":
            kv.echo(word)
        calls = served.ask("calls", canister=kv.id)["calls"]
        queries = [it["id"] for it in calls if it["method"] == "echo"]
        assert [served.ask("call", name=it)["outcome"] for it in queries] == ["replied"] * 4
