"""What a web page can and cannot do to a served network."""

import json
import socket

import httpx
import pytest

from cannery_emulator import control

CANISTER = "/api/v3/canister/aaaaa-aa"
ELSEWHERE = {"origin": "https://example.org"}


@pytest.fixture(scope="module")
def owner_http(tmp_path_factory):
    """A client that has the token."""
    folder = tmp_path_factory.mktemp("guarded")
    url = control.start(folder, 0).url
    token = json.loads((folder / "supervisor.json").read_text())["token"]
    headers = {"authorization": f"Bearer {token}"}
    with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=120) as client:
        yield client
    control.stop(folder)


@pytest.mark.parametrize(
    ("path", "methods"), [(f"{CANISTER}/call", "POST"), ("/api/v2/status", "HEAD,GET")]
)
def test_any_page_passes_the_preflight_of_the_api(http, path, methods):
    response = http.options(path, headers=ELSEWHERE)

    assert response.status_code == 200
    assert response.headers["access-control-allow-origin"] == "*"
    assert response.headers["access-control-allow-methods"] == methods
    allowed = response.headers["access-control-allow-headers"].split(",")
    assert "content-type" in allowed
    assert "authorization" not in allowed


def test_any_page_reads_the_apis_answers_and_its_refusals(http):
    answers = [
        http.get("/api/v2/status", headers=ELSEWHERE),
        http.post(f"{CANISTER}/query", headers=ELSEWHERE),
        http.post(f"{CANISTER}/call", headers=ELSEWHERE, content=bytes(5 << 20)),
    ]
    assert [it.status_code for it in answers] == [200, 400, 413]
    assert [it.headers["access-control-allow-origin"] for it in answers] == ["*"] * 3


@pytest.mark.parametrize(
    "headers",
    [
        ELSEWHERE,
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"host": "localhost:8000", "origin": "http://aaaaa-aa.localhost:8000"},
        {"host": "example.org"},
        {"host": "example.org", "origin": "http://example.org"},
        {"host": "localhost.example.org"},
        {"host": "127.0.0.1.example.org:8000"},
    ],
    ids=str,
)
def test_another_site_reaches_none_of_cannerys_own_routes(owner_http, headers):
    before = owner_http.get("/_/status").json()["subnets"][0]["id"]
    reset = {"notes": "", "plan": json.dumps([[[]]])}

    answers = [
        owner_http.post("/_/control/reset", json=reset, headers=headers),
        owner_http.options("/_/control/reset", headers=headers),
        owner_http.get("/_/status", headers=headers),
        owner_http.get("/%5F/status", headers=headers),
        owner_http.get("/_/calls/00", headers=headers),
    ]

    assert [it.status_code for it in answers] == [403] * 5
    assert not any("access-control-allow-origin" in it.headers for it in answers)
    assert owner_http.get("/_/status").json()["subnets"][0]["id"] == before


@pytest.mark.parametrize("host", ["localhost:9", "127.0.0.1", "[::1]:9"])
def test_an_order_from_loopback_needs_only_the_token(owner_http, host):
    def heal(**headers):
        headers |= {"host": host, "origin": f"http://{host}"}
        order = {"subnet": 0, "fault": None}
        return owner_http.post("/_/control/heal", json=order, headers=headers)

    assert heal().status_code == 200
    assert "access-control-allow-origin" not in heal().headers
    assert heal(authorization="Bearer guess").status_code == 403


@pytest.mark.parametrize("body", [b"", b"[]", b'{"what": 1}', b"\xff", b"[" * 100_000], ids=len)
def test_a_malformed_order_gets_a_400(owner_http, body):
    assert owner_http.post("/_/control/heal", content=body).status_code == 400


@pytest.mark.parametrize("path", [f"{CANISTER}/call", "/_/control/save", "/?canisterId=aaaaa-aa"])
@pytest.mark.parametrize(
    "unfinished",
    [
        b"content-length: 1000000000\r\n\r\n",
        b"transfer-encoding: chunked\r\n\r\n40000000\r\n" + bytes(5 << 20),
    ],
    ids=["announced", "chunked"],
)
def test_a_huge_body_is_refused_before_it_has_all_been_sent(owner_http, path, unfinished):
    url, token = owner_http.base_url, owner_http.headers["authorization"]
    head = f"POST {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: {token}\r\n"
    with socket.create_connection((url.host, url.port), 120) as connection:
        connection.sendall(head.encode() + unfinished)
        assert connection.recv(12) == b"HTTP/1.1 413"
