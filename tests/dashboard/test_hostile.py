"""Whatever a canister says stays text."""

import json

import pytest

from cannery import Reject
from support.mirror import mirror

MARKUP = "<img/src=x/id=injected>`<b/id=injected>`"
# A terminal's escape, and a mark that turns the rest of a line around.
UNSEEN = "\x1b[2J\u202e"
HOSTILE = MARKUP + UNSEEN
NAME = json.dumps(MARKUP)
CANDID = f"""service : {{
    {NAME} : (record {{ {NAME} : text }}, variant {{ {NAME} }}) -> (record {{ {NAME} : text }});
    peek : (text) -> (text) query
}}"""


@pytest.fixture
def hostile(served):
    return served.name(served.net.deploy(mirror(CANDID, MARKUP, "__proto__")), HOSTILE)


def assert_text(page, selector):
    shown = page.text(f"{selector}:has-text('injected')")
    assert MARKUP in shown
    assert page.texts("#injected, main img") == []
    everything = page.evaluate("document.title + document.documentElement.outerHTML")
    assert "\x1b" not in everything
    assert "\u202e" not in everything
    overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
    assert page.evaluate(overflow) <= 0
    return shown


def show_last_call(page, served, canister, step):
    page.open(served.address("call", name=served.last_call(canister)["request_id"]))
    page.click(step)


def test_names_of_canisters_methods_and_fields(page, served, hostile):
    page.open(served.address("canisters", search="injected"))
    assert_text(page, "td")
    page.click("tbody a")
    assert_text(page, "h1")
    page.select("#method", MARKUP)
    for selector in (".caption", ".signature", "form select"):
        assert_text(page, selector)

    page.fill("form textarea:visible", HOSTILE)
    page.select("form select", MARKUP)
    page.click("form .primary")
    assert assert_text(page, ".answer.reply").count(MARKUP) == 2
    assert_text(page, "tbody a")
    page.click(".answer a")
    for selector in (".lane", ".step.request", ".step.reply", ".bill"):
        assert_text(page, selector)
    for view in ("calls", ""):
        page.open(served.address(view))
        assert_text(page, "tbody a")


def test_logs(page, served, hostile):
    served.net.update(hostile, "print", b"\xff\xfe")
    served.net.update(hostile, "print", HOSTILE.encode() + b"w" * 1000)

    page.open(served.address("canister", canister=hostile.id))

    assert "[2J" in assert_text(page, ".log pre")
    assert "fffe" in page.texts(".log pre")[0].replace("\\x", "")
    show_last_call(page, served, hostile, ".step.execution")
    assert_text(page, ".print")
    assert_text(page, ".details")


@pytest.mark.parametrize("method", ["reject", "trap"])
def test_rejects_and_traps(page, served, hostile, method):
    with pytest.raises(Reject):
        served.net.update(hostile, method, HOSTILE.encode() + b"w" * 7000)

    show_last_call(page, served, hostile, ".step.reject")

    assert_text(page, ".step.reject")
    shown = assert_text(page, ".details")
    assert len(shown) < 5000
    assert "more" in shown[-40:]


def test_arguments_that_do_not_decode_are_hex(page, served, hostile):
    served.net.update(hostile, "__proto__", b"DIDL\xff\x00\xc3")
    show_last_call(page, served, hostile, ".step.request")
    assert "4449444cff00c3" in page.text(".details")


@pytest.mark.parametrize("size", [40_000, 1_000_000], ids=["kept", "too large to keep"])
def test_a_huge_value_is_cut_with_a_mark(page, served, hostile, size):
    page.open(served.address("canister", canister=hostile.id))
    page.select("#method", "peek (query)")
    page.fill("form textarea:visible", MARKUP + "w" * size)
    page.click("form .primary")

    shown = assert_text(page, ".answer pre")
    assert len(shown) < 40_000
    assert "more" in shown[-40:]
    page.click(".answer a")
    page.wait("[aria-label=Sequence]")
    assert len(page.text("main")) < 5000


def test_candid_that_does_not_parse_leaves_the_methods_callable(page, served):
    broken = served.net.deploy(mirror(b"service : { \xff" + MARKUP.encode()), candid=CANDID)
    page.open(served.address("canister", canister=broken.id))
    page.fill("textarea.code", "(true)")
    page.click("form .primary")
    assert page.text(".answer pre") == "(true)"


def test_an_address(visitor, served):
    visitor.open(served.address("canister", canister=HOSTILE.replace("`", "")))
    assert "<img/src=x/id=injected>" in visitor.text(".lost")
    assert visitor.texts("#injected") == []


def test_the_browser_itself_refuses_markup_from_a_string(browser, served):
    browser.open(served.address())
    attempt = "(() => { try { document.body.innerHTML = '<b>' } catch (it) { return it.name } })()"
    assert browser.evaluate(attempt) == "TypeError"
