"""The form that is made from a method's Candid. What it sends is read back from the network."""

import pytest

from cannery import Principal, Some
from support.mirror import mirror
from support.tally import tally

CANDID = """
type List = opt record { head : int8; tail : List };
type Method = func () -> ();
type Pair = record { int; null };
type Endless = record { next : Endless };
type Order = record {
    item : text; count : nat; price : float64; gift : bool; buyer : principal; seal : blob;
    "type" : variant { plain; rush : nat8 }; notes : vec text; coupon : opt opt nat16;
};
service : {
    order : (Order) -> (Order); list : (List) -> (List); endless : (Endless) -> ();
    number : (nat8, float32) -> (nat8, float32); peek : (text) -> (text) query;
    refer : (Method, service {}, Pair) -> (Method, service {}, Pair);
}"""


@pytest.fixture(scope="module")
def echo(shared):
    return shared.net.deploy(mirror(CANDID, "order", "list", "endless", "number", "refer"))


def field(name):
    return f"[aria-label='{name}']"


def choose(page, served, canister, method):
    page.open(served.address("canister", canister=canister.id))
    page.select("#method", method)
    page.wait("form.method")


def submit(page):
    page.click("form.method .primary")
    return page.text(".answer pre")


def sent(served, canister, method):
    [call] = served.last_call(canister)["calls"]
    assert call["method"] == method
    return canister[method]._signature.decode(bytes.fromhex(call["arg"]))


def test_every_kind_of_value_is_sent_as_it_was_typed(page, served, echo):
    choose(page, served, echo, "order")
    typed = {"item": 'a "b" \\n\n日本', "count": str(2**70), "price": "1e-3", "seal": "00 ff"}
    for name, text in (typed | {"buyer": "aaaaa-aa"}).items():
        page.fill(field(f"argument 1, {name}"), text)
    page.select(field("argument 1, type"), "rush")
    page.fill(field("argument 1, type, rush"), "255")
    for name in ("gift", "coupon, given"):
        page.click(field(f"argument 1, {name}"))
    for note in ("one", "two", "three"):
        page.click(field("Add to argument 1, notes"))
        page.type(note)
    page.click(field("Remove argument 1, notes, item 2"))

    assert "rush = 255" in submit(page)
    assert sent(served, echo, "order") == {
        "item": typed["item"],
        "count": 2**70,
        "price": 0.001,
        "seal": b"\x00\xff",
        "buyer": Principal("aaaaa-aa"),
        "type": {"rush": 255},
        "gift": True,
        "coupon": Some(None),
        "notes": ["one", "three"],
    }


def test_a_type_that_contains_itself_unfolds_on_demand(page, served, echo):
    choose(page, served, echo, "list")
    for path, head in [("argument 1", "-128"), ("argument 1, value, tail", "7")]:
        page.click(field(f"{path}, given"))
        page.fill(field(f"{path}, value, head"), head)
    submit(page)
    assert sent(served, echo, "list") == {"head": -128, "tail": {"head": 7, "tail": None}}

    page.select("#method", "endless")
    page.click("form.method:has-text('Fill in') .primary")
    assert "has yet to be filled in" in page.text("form.method .problem:visible")


def test_references_and_tuples_are_sent(page, served, echo):
    choose(page, served, echo, "refer")
    typed = {"1, canister": str(echo.id), "1, method": "a b", "2": "aaaaa-aa", "3, 0": "-5"}
    for name, text in typed.items():
        page.fill(field(f"argument {name}"), text)
    submit(page)
    assert sent(served, echo, "refer") == ((echo.id, "a b"), Principal("aaaaa-aa"), (-5, None))


def test_a_value_that_does_not_fit_is_named_and_nothing_is_lost(page, served, echo):
    choose(page, served, echo, "number")
    page.fill(field("argument 1"), "256")
    page.fill(field("argument 2"), "2.")
    page.press("Enter")

    problem = page.text("form.method .problem:visible")
    assert problem == "argument 1 is a whole number from 0 to 255."
    assert page.evaluate("document.activeElement.value") == "256"
    page.fill(field("argument 1"), "255")
    submit(page)
    assert sent(served, echo, "number") == (255, 2.0)


def test_candid_text_starts_from_the_fields_and_its_mistakes_are_told(page, served, echo):
    choose(page, served, echo, "peek (query)")
    page.fill(field("argument 1"), "hi")
    page.click("label:has-text('Candid text')")
    assert page.evaluate("document.querySelector('textarea.code').value") == '("hi")'

    page.fill("textarea.code", "(1)")
    page.press("Control+Enter")
    assert "text" in page.text("form.method .problem:visible")
    page.fill("textarea.code", '("ho")')
    assert submit(page) == '("ho")'


def test_a_method_without_candid_takes_text(page, served):
    bare = served.net.deploy(tally(candid=None))
    choose(page, served, bare, "add")
    page.fill("textarea.code", "(5 : nat64)")
    assert submit(page) == "(5 : nat64)"


def test_calls_come_from_the_chosen_caller_and_lead_to_their_trace(page, served):
    kv = served.net.deploy(tally())
    choose(page, served, kv, "whoami (query)")
    assert str(served.owner.principal) in submit(page)

    page.select("#caller", "anonymous (2vxsx…)")
    page.click("label:has-text('As an update')")
    page.click("form.method .primary")
    page.click(".answer:has-text('2vxsx-fae') a")
    page.wait(".run:has-text('replicated query')")
    assert page.texts(".lane b")[0] == "anonymous"


def test_a_reject_is_shown_with_its_code(page, served):
    choose(page, served, served.net.deploy(tally()), "refuse")
    assert submit(page) == "no thanks"
    assert page.text(".answer b") == "Rejected: IC0406"
