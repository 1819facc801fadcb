"""The HTTP gateway. The statuses of its failures are those in `ic-gateway`'s source."""

import pytest

from cannery import Principal
from support.certified import HTML, publish, publish_legacy, put

BROWSER = {"accept": "text/html,*/*"}
MARKUP = "<script>alert(1)</script>\x1b[2J"


@pytest.fixture
def visit(http, site):
    def visit(path="/", *, method="GET", host=f"{site.id}.localhost", headers=None, **options):
        return http.request(method, path, headers={"host": host, **(headers or {})}, **options)

    return visit


def assert_unverified(response):
    assert response.status_code == 503, response.text
    assert response.text.startswith("The response failed verification")
    assert "forged" not in response.text


def test_a_certified_page_is_served_with_its_status_and_headers(visit, site):
    publish(site, b"gone", path="/a/b", status=410, headers=[*HTML, ("x-flavour", "plum")])

    response = visit("/a/b?unread=1")

    assert (response.status_code, response.content) == (410, b"gone")
    assert response.headers["x-flavour"] == "plum"
    assert response.headers["x-ic-canister-id"] == str(site.id)
    assert response.headers["access-control-allow-origin"] == "*"
    head = visit("/a/b", method="HEAD")
    assert (head.status_code, head.headers["content-length"], head.content) == (410, "4", b"")


def test_a_page_certified_the_legacy_way_is_served(visit, site):
    publish_legacy(site, b"old")
    assert visit().content == b"old"


def test_an_uncertified_page_is_served_only_at_the_raw_host(visit, site):
    put(site, b"forged")

    refused = visit("/a?b=1", host=f"{site.id}.localhost:81")

    assert_unverified(refused)
    assert f"http://{site.id}.raw.localhost:81/a?b=1" in refused.text
    assert visit(host=f"{site.id}.raw.localhost:81").content == b"forged"
    assert_unverified(visit(f"/?canisterId={site.id}", host="localhost"))


TAMPERING = {
    "body": lambda site, page: put(site, b"forged", **page),
    "status": lambda site, page: put(site, b"true", **page | {"status": 404}),
    "header": lambda site, page: put(
        site, b"true", **page | {"headers": [*page["headers"], ("location", "/")]}
    ),
    "certified data": lambda site, page: site.certify(bytes(32)),
    "path": lambda site, page: publish(site, b"true", path="/other"),
    "chunk": lambda site, page: put(site, b"true", b"forged", **page),
}


@pytest.mark.parametrize("tamper", TAMPERING.values(), ids=TAMPERING)
def test_a_page_that_is_not_the_certified_one_is_refused(visit, site, tamper):
    page = publish(site, b"true")
    assert visit().content == b"true"

    tamper(site, page)

    assert_unverified(visit())


def test_a_request_is_upgraded_to_an_update_as_it_was_sent(visit, site):
    sent = {"method": "PUT", "headers": {"x-flavour": "fig"}, "content": b"\x00\xff"}

    response = visit("/update/a%2Fb%20c?d=%26&e", **sent)

    assert (response.status_code, response.content) == (201, b"Noted.")
    got = site.last_update()
    assert (got["method"], got["url"]) == ("PUT", "/update/a%2Fb%20c?d=%26&e")
    assert got["body"] == b"\x00\xff"
    assert {("x-flavour", "fig"), ("host", f"{site.id}.localhost")} <= set(got["headers"])


@pytest.mark.parametrize("count", [3, 12])
def test_a_streamed_page_is_put_together(visit, site, count):
    chunks = [bytes([index]) * 1000 for index in range(count)]
    publish(site, *chunks)
    assert visit().content == b"".join(chunks)


@pytest.mark.parametrize("count", [1, 11])
def test_a_stream_that_breaks_is_not_passed_off_as_whole(visit, site, count):
    publish(site, *[b"part"] * count, b"")
    response = visit()
    assert response.status_code == 503
    assert "The chunk is lost." in response.text


@pytest.mark.parametrize("headers", [{}, BROWSER], ids=["terminal", "browser"])
def test_a_canisters_text_stays_text(visit, headers):
    response = visit("/trap", method="POST", content=MARKUP, headers=headers)

    assert response.status_code == 503
    kind, shown = ("text/html", "&lt;script&gt;") if headers else ("text/plain", "<script>")
    assert response.headers["content-type"].startswith(kind)
    assert f"{shown}alert(1)" in response.text
    assert "\x1b" not in response.text


def test_a_visitors_text_stays_text(visit, site):
    put(site, b"forged")
    named = visit("/", host="localhost", params={"canisterId": MARKUP}, headers=BROWSER)
    linked = visit(headers=BROWSER, extensions={"target": b"/'\"a"})
    assert (named.status_code, linked.status_code) == (400, 503)
    assert "<script>" not in named.text
    assert "'\"a" not in linked.text


def test_what_is_no_website_says_so(visit, net, kv):
    unused = Principal.from_bytes(bytes(kv.id)[:6] + b"\xff\xff\x01\x01")
    for label, status, words in [
        (kv.id, 503, "has no page"),
        (unused, 404, f"no canister {unused}"),
        (Principal.named("nobody"), 404, "no canister"),
        ("nonsense", 400, "'nonsense' is neither an id nor"),
    ]:
        response = visit(host=f"{label}.localhost")
        assert (response.status_code, words in response.text) == (status, True), response.text


@pytest.mark.parametrize(
    ("page", "status", "body"),
    [
        ({"headers": [("content-length", "999"), ("transfer-encoding", "chunked")]}, 200, b"x"),
        ({"status": 304}, 304, b""),
        ({"status": 101}, 503, None),
        ({"status": 999}, 503, None),
        ({"status": 7}, 503, None),
        ({"headers": [("a", "b\r\nc: d")]}, 503, None),
    ],
    ids=str,
)
def test_a_canister_cannot_break_the_connection(visit, site, page, status, body):
    put(site, b"x", **page)
    response = visit(host=f"{site.id}.raw.localhost")
    assert response.status_code == status
    assert body in (None, response.content)


def test_requests_that_no_canister_could_be_sent_are_refused(visit):
    assert visit("/update", method="POST", content=bytes(3 << 20)).status_code == 413
    assert visit(method="TRACE").status_code == 405
    assert visit(headers={"x-flavour": "é".encode()}).status_code == 400


def test_the_gateway_answers_preflights_itself(visit):
    response = visit("/trap", method="OPTIONS")
    assert response.status_code == 200
    assert "PATCH" in response.headers["access-control-allow-methods"]


def test_a_canisters_host_has_the_ics_api_but_not_cannerys_routes(visit, site, root_key):
    assert root_key in visit("/api/v2/status").content
    for path in ("/_/status", "/api/v1/status"):
        publish(site, b"the canister's", path=path)
        assert visit(path).content == b"the canister's"


def test_a_page_named_in_the_query_cannot_run_beside_cannerys_routes(visit, site):
    publish(site, b"page")
    path = f"/?canisterId={site.id}"

    fetched = visit(path, host="127.0.0.1:81")
    opened = visit(path, host="127.0.0.1:81", headers={"sec-fetch-mode": "navigate"})

    assert (fetched.content, fetched.headers["content-security-policy"]) == (b"page", "sandbox")
    assert opened.status_code == 307
    assert opened.headers["location"] == f"http://{site.id}.localhost:81{path}"
    assert visit("/?canisterId=nonsense").content == b"page"
