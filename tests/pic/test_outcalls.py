"""Outcalls, as a client mocks them."""

import pytest

from cannery import Principal, candid
from support.pocket_ic import NEW, Instance, fetch_argument, text

MOCK = "update/mock_canister_http"


def reply(body):
    headers = [{"name": "server", "value": "mock"}]
    return {"CanisterHttpReply": {"status": 200, "headers": headers, "body": text(body)}}


def reject(code, message="unplugged"):
    return {"CanisterHttpReject": {"reject_code": code, "message": message}}


def fetch(pic, probe, **fields):
    message = pic.submit(probe, "fetch", fetch_argument(**fields))
    pic.post("update/tick")
    pic.post("update/tick")
    [request] = pic.get("read/get_canister_http")
    return message, request


def test_a_request_is_listed_until_it_is_mocked(server):
    pic = Instance(server.http, {"nns": NEW, "application": [NEW]})
    probe = pic.probe()
    message, request = fetch(pic, probe, max_response_bytes=None, is_replicated=False)
    assert request == {
        "subnet_id": pic.post("read/get_subnet", canister_id=text(probe)),
        "request_id": 0,
        "http_method": "POST",
        "url": "https://localhost/price",
        "headers": [{"name": "accept", "value": "text/plain"}],
        "body": text(b"ICP"),
        "max_response_bytes": None,
        "replication": "NonReplicated",
        "pricing_version": "Legacy",
    }
    assert "after 100 rounds" in pic.refusal("update/await_ingress_message", **message)

    pic.post(MOCK, **request, response=reply(b"3"), additional_responses=[])

    assert pic.get("read/get_canister_http") == []
    assert pic.post("read/ingress_status", raw_message_id=message) is None
    response = candid.management().method("http_request").decode(pic.finish(message))
    assert response == {
        "status": 200,
        "headers": [{"name": "server", "value": "mock"}],
        "body": b"3",
    }


@pytest.mark.parametrize(("agreeing", "is_enough"), [(9, True), (8, False)])
def test_nine_of_thirteen_must_agree(pic, probe, agreeing, is_enough):
    message, request = fetch(pic, probe)
    others = [reply(b"same")] * (agreeing - 1) + [reject(2)] * (13 - agreeing)

    pic.post(MOCK, **request, response=reply(b"same"), additional_responses=others)

    result = pic.finish(message)
    assert b"same" in result if is_enough else "No consensus" in result["reject_message"]


@pytest.mark.parametrize(
    ("mistake", "refusal"),
    [
        ({"additional_responses": [reply(b"")]}, "InvalidMockCanisterHttpResponses((2, 13))"),
        ({"response": reject(7)}, "InvalidRejectCode(7)"),
        ({"response": reject(2, "x" * 1025)}, "1024 bytes"),
        ({"request_id": 99}, "InvalidCanisterHttpRequestId"),
        ({"subnet_id": {"subnet_id": text(Principal.anonymous())}}, "SubnetNotFound(2vxsx-fae)"),
    ],
)
def test_a_wrong_mock_leaves_the_request_waiting(pic, probe, mistake, refusal):
    _, request = fetch(pic, probe)
    mock = request | {"response": reply(b""), "additional_responses": []}

    assert refusal in pic.refusal(MOCK, **mock | mistake)

    assert pic.get("read/get_canister_http") == [request]
