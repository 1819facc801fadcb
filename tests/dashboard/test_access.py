"""Who may look, and who may give orders."""

import json

import pytest

from support.certified import WEBSITE, publish
from support.tally import tally

ORDERS = "invite", "lend", "callers", "call", "answer", "save", "restore"


def test_without_the_link_the_page_is_read_only(visitor, served):
    kv = served.net.deploy(tally())
    visitor.open(served.address("canister", canister=kv.id))

    assert "read-only" in visitor.text("#banners p")
    for control in ("#pause", "form .primary"):
        visitor.wait(f"{control}:disabled")
    visitor.press("p")
    assert not served.is_paused()


def test_a_link_lets_one_browser_in_and_leaves_the_address(visitor, served):
    link = served.link()
    for _ in range(2):
        visitor.open("about:blank")
        visitor.open(link)
        visitor.wait("#pause:enabled")
        assert visitor.evaluate("location.hash") == "#/"

    visitor.reset()
    visitor.open(link)
    assert "That link has been used" in visitor.text("#toast p")
    visitor.wait("#pause:disabled")


@pytest.mark.parametrize("ticket", [b"", b"guess", b"\xff", b"0" * 1000], ids=len)
def test_a_wrong_ticket_gets_nothing(served, ticket):
    served.link()
    assert served.http.post("/_/dashboard/enter", content=ticket).status_code == 403


@pytest.mark.parametrize("order", ORDERS)
def test_each_order_needs_the_token(served, order):
    assert served.http.post(f"/_/control/dashboard.{order}", json={}).status_code == 403


@pytest.mark.parametrize(
    "headers",
    [{"origin": "https://example.org"}, {"origin": "null"}, {"host": "example.org"}],
    ids=str,
)
def test_another_site_gets_no_answer_even_with_a_ticket(served, headers):
    ticket = served.order("dashboard.invite")
    paths = "/_/dashboard", "/_/dashboard/api/calls", "/_/metrics"
    answers = [served.http.get(it, headers=headers) for it in paths]
    answers.append(served.http.post("/_/dashboard/enter", content=ticket, headers=headers))
    assert [it.status_code for it in answers] == [403] * 4
    assert served.http.post("/_/dashboard/enter", content=ticket).status_code == 200


def test_a_canisters_page_can_neither_order_nor_frame_the_dashboard(page, served):
    token = page.evaluate("localStorage.getItem('cannery.token')")
    site = served.net.deploy(WEBSITE)
    publish(site, b"<h1>mine</h1>", path="/_/dashboard")

    page.open(f"{served.url}/_/dashboard?canisterId={site.id}")

    assert page.text("h1") == "mine"
    assert page.evaluate("localStorage.length") == 0
    for options in ({"headers": {"authorization": f"Bearer {token}"}}, {"mode": "no-cors"}):
        sent = json.dumps({"method": "POST", "body": "{}", **options})
        page.evaluate(f"fetch('{served.url}/_/control/pause', {sent}).then(() => 0, () => 0)")
    assert not served.is_paused()
    policy = served.http.get("/_/dashboard").headers["content-security-policy"]
    assert "frame-ancestors 'none'" in policy


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("static/%2e%2e/page.py", 404),
        ("static/parts", 404),
        ("api/_names", 404),
        ("api/canister", 400),
        ("api/clock?self=1", 400),
        ("api/calls?limit=101", 400),
        ("api/calls?canister=%ff", 400),
        ("api/call?name=%00", 404),
        ("api/method?canister=aaaaa-aa&name=a", 404),
    ],
)
def test_a_malformed_question_is_refused(served, path, status):
    assert served.http.get(f"/_/dashboard/{path}").status_code == status
