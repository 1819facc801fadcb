"""HTTPS outcalls in process. Texts and codes are the replica's, and fees the documentation's."""

import re

import pytest

from cannery import HttpFailure, HttpResponse, Network, Reject, UsageError
from support.oracle import Oracle, flood
from support.shorthand import ALICE, KIB, T, rejected

URL = "https://example.test/price"
FATAL, TRANSIENT, REFUSED, FAILED = 1, 2, 4, 5
NO_CONSENSUS = "No consensus could be reached. Replicas had different responses. Details: "


def fee(request_bytes, response_bytes, nodes=13):
    return nodes * (3_000_000 + 60_000 * nodes + 400 * request_bytes + 800 * response_bytes)


def headers(*pairs):
    return [{"name": name, "value": value} for name, value in pairs]


def request(**fields):
    return {"url": URL, "method": "get", "headers": [], "max_response_bytes": 1_000, **fields}


def fetch(oracle, cycles=T, **fields):
    return oracle.ask("http_request", request(**fields), cycles)


def answering(oracle, **response):
    oracle.net.mock_http(lambda _: HttpResponse(**response))


def through(oracle, method, context=b""):
    return {"function": (oracle.canister.id, method), "context": context}


def waiting(oracle, **fields):
    call = oracle.submit("http_request", request(**fields))
    (outcall,) = oracle.net.outcalls()
    return call, outcall


def test_each_node_makes_the_request(oracle):
    seen = []
    oracle.net.mock_http(lambda it: seen.append(it) or HttpResponse(404, b"gone", {"a": "b"}))

    response = fetch(oracle, method="post", headers=headers(("X-Key", "1")), body=b"{}")

    assert response == {"status": 404, "headers": headers(("a", "b")), "body": b"gone"}
    assert sorted(it.node for it in seen) == list(range(13))
    assert {(it.canister, it.url, it.method.upper(), it.body) for it in seen} == {
        (oracle.canister.id, URL, "POST", b"{}")
    }
    assert dict(seen[0].headers) == {"X-Key": "1"}


@pytest.mark.parametrize("nodes", [13, 34])
@pytest.mark.parametrize("most", [1_000, None])
def test_the_fee_is_for_what_is_sent_and_what_may_come_back(nodes, most):
    oracle = Oracle(nodes=nodes)
    answering(oracle)
    fields = {"headers": headers(("yz", "é")), "body": b"12345", "max_response_bytes": most}
    fields["transform"] = through(oracle, "tidy é", b"abc")
    due = fee(len(URL) + 4 + 5 + 7 + 3, most or 2_000_000, nodes)

    fetch(oracle, due + 9, **fields)
    assert oracle.refund == 9

    text = f"http_request request sent with {due - 1:_} cycles, but {due:_} cycles are required."
    with rejected(REFUSED, text):
        fetch(oracle, due - 1, **fields)
    assert oracle.refund == due - 1


def test_a_system_subnet_charges_nothing():
    oracle = Oracle(kind="system")
    answering(oracle, body=b"free")

    assert fetch(oracle, 0)["body"] == b"free"


def test_the_fee_is_in_the_bill_and_a_failure_does_not_return_it(oracle):
    before = oracle.net.balance(oracle.canister)
    call, outcall = waiting(oracle)
    outcall.fail("Connection refused")

    with rejected(TRANSIENT, "Connection refused"):
        oracle.finish("http_request", call)

    assert oracle.refund == T - fee(len(URL), 1_000)
    assert call.cycles == before - oracle.net.balance(oracle.canister)


BIG = "x" * 8 * KIB


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"url": URL.ljust(8_193, "x")}, "url size 8193 exceeds 8192"),
        ({"max_response_bytes": 2_000_001}, "in the range [0..2000000], got 2000001"),
        ({"headers": headers((BIG + "x", ""))}, "some http header name 8193 exceeds 8192"),
        ({"headers": headers(("a", BIG + "x"))}, "some http header value 8193 exceeds 8192"),
        (
            {"headers": headers(("a", "b")), "body": bytes(1_999_999)},
            "header names and values and http body 2000001 exceeds 2000000",
        ),
        ({"method": "put"}, "only allowed for non-replicated requests"),
        ({"method": "delete", "is_replicated": True}, "only allowed for non-replicated requests"),
        ({"transform": {"function": (ALICE, "f"), "context": b""}}, f"-cai, got {ALICE}"),
    ],
)
def test_a_request_past_a_limit_is_refused_for_free(oracle, fields, text):
    with rejected(REFUSED, text):
        fetch(oracle, **fields)

    assert oracle.refund == T


@pytest.mark.parametrize(
    ("pairs", "text"),
    [
        ([("a", "b")] * 65, "The number of elements exceeds maximum allowed 64"),
        ([(BIG, BIG + "x")], "The single element data size exceeds maximum allowed 16384"),
        ([("a", BIG)] * 6, "The total data size exceeds maximum allowed 49152"),
    ],
)
def test_too_many_headers_cannot_be_decoded(oracle, pairs, text):
    with rejected(REFUSED, text):
        fetch(oracle, headers=headers(*pairs))

    assert oracle.refund == T


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"url": "http://example.test"}, "Url need to specify https scheme"),
        ({"url": "example.test"}, "Url need to specify https scheme"),
        ({"url": "https://example.test/a b"}, "Failed to parse URL: "),
        ({"headers": headers(("a b", ""))}, "Failed to parse header name "),
        ({"headers": headers(("a", "b\r\nc: d"))}, "Failed to parse header value "),
    ],
)
def test_a_request_that_no_node_would_send_is_paid_for_and_reaches_no_mock(oracle, fields, text):
    seen = []
    oracle.net.mock_http(seen.append)

    with rejected(FATAL, text):
        fetch(oracle, **fields)

    assert seen == []
    assert oracle.refund < T


def test_a_request_at_every_limit_is_made(oracle):
    answering(oracle, body=b"ok")
    full = headers(*[(BIG, BIG)] * 2, *[("a", "b" * 255)] * 60, *[("a", "b" * 511)] * 2)
    fields = {"url": URL.ljust(8_192, "x"), "headers": full, "body": bytes(2_000_000 - 48 * KIB)}

    assert fetch(oracle, max_response_bytes=2_000_000, **fields)["body"] == b"ok"


def test_a_subnet_has_at_most_3000_in_flight(oracle):
    # A canister has room for 500 calls to one callee, so it takes six.
    sender = flood("http_request", request(), fee(len(URL), 1_000), times=500)
    for canister in [oracle.net.deploy(sender) for _ in range(6)]:
        oracle.net.submit(canister, "send")
    assert len(oracle.net.outcalls()) == 3_000

    with rejected(REFUSED, "max number (3000) of http requests in-flight reached."):
        fetch(oracle)


def test_a_user_cannot_make_one(oracle):
    with pytest.raises(Reject, match="can not be called via ingress"):
        oracle.net.management.http_request(request())


@pytest.mark.parametrize(
    ("response", "most", "text"),
    [
        ({"body": bytes(11)}, 10, "Http body exceeds size limit of 10 bytes."),
        (
            {"body": bytes(9), "headers": {"a": "b"}},
            10,
            "Http body exceeds size limit of 10 bytes.",
        ),
        ({"headers": {"a": "b" * 10}}, 10, "Header size exceeds specified response size limit 10"),
        ({"headers": {f"h{n}": "" for n in range(65)}}, None, "all http headers 65 exceeds 64"),
        ({"headers": {"a": BIG + "x"}}, None, "some http header value 8193 exceeds 8192"),
    ],
)
def test_a_response_past_a_limit_fails(oracle, response, most, text):
    answering(oracle, **response)

    with rejected(FATAL, text):
        fetch(oracle, max_response_bytes=most)


def test_a_response_at_the_limit_arrives(oracle):
    answering(oracle, body=bytes(8), headers={"a": "b"})

    assert fetch(oracle, max_response_bytes=10)["body"] == bytes(8)


def test_a_transform_is_a_query_with_no_certificate_whose_changes_are_lost(oracle):
    answering(oracle)

    for _ in range(2):
        assert fetch(oracle, transform=through(oracle, "misbehave"))["body"] == b"1 False None"


@pytest.mark.parametrize(
    ("method", "context", "code", "text"),
    [
        ("misbehave", b"reject", REFUSED, "no thanks"),
        ("misbehave", b"trap", FAILED, "IC0503: Error from Canister"),
        ("absent", b"", FAILED, "no query method 'absent'"),
        ("relay", b"", FAILED, "no query method 'relay'"),
        ("composite", b"", FAILED, "Composite query cannot be used as transform"),
        ("tidy é", bytes(5_000), FATAL, "Transformed http response exceeds limit: 5000"),
    ],
    ids=["reject", "trap", "absent", "update", "composite", "too large"],
)
def test_a_transform_that_fails(oracle, method, context, code, text):
    answering(oracle)

    with rejected(code, text):
        fetch(oracle, max_response_bytes=5_000, transform=through(oracle, method, context))


@pytest.mark.parametrize(("nodes", "enough"), [(13, 9), (34, 23)])
def test_all_but_a_third_of_the_nodes_must_agree(nodes, enough):
    oracle = Oracle(nodes=nodes)

    def split(agreeing):
        call, outcall = waiting(oracle)
        bodies = [b"odd"] * (nodes - agreeing) + [b"usual"] * agreeing
        outcall.respond([HttpResponse(body=body) for body in bodies])
        return oracle.finish("http_request", call)

    assert split(enough)["body"] == b"usual"
    with rejected(TRANSIENT, NO_CONSENSUS) as caught:
        split(enough - 1)
    counts = re.findall(r"\[[0-9a-f]{64}: (\d+)\]", caught.value.message)
    assert counts == [str(enough - 1), str(nodes - enough + 1)]


def test_a_fresh_id_in_each_response_is_shown_and_a_transform_strips_it(oracle):
    def server(outcall):
        return HttpResponse(body=b"42", headers={"x-request-id": f"id-{outcall.node}"})

    oracle.net.mock_http(server)

    call = oracle.canister.fetch.call(URL, 1_000)

    assert call.result()["Err"].startswith(NO_CONSENSUS)
    assert re.search(r"x-request-id.*id-\d+.*id-\d+", str(call.trace), re.DOTALL)
    assert oracle.canister.fetch_tidily(URL) == b"42"


def test_a_difference_in_the_body_is_shown_when_the_canister_traps(oracle):
    oracle.net.mock_http(lambda it: HttpResponse(body=b'{"price": 42, "at": 17%02d}' % it.node))

    with pytest.raises(Reject) as caught:
        oracle.canister.fetch_tidily(URL)

    assert re.search(r"body.*17\d\d.*17\d\d", "".join(caught.value.__notes__), re.DOTALL)


def test_a_few_nodes_may_fail_and_many_that_fail_alike_decide(oracle):
    def server(failing):
        return lambda it: HttpFailure("down", 1) if it.node < failing else HttpResponse(body="é")

    oracle.net.mock_http(server(4))
    assert fetch(oracle)["body"] == "é".encode()
    oracle.net.mock_http(server(9))
    with rejected(FATAL, "down"):
        fetch(oracle)


def test_one_node_makes_a_request_that_is_not_replicated(oracle):
    seen = []
    oracle.net.mock_http(lambda it: seen.append(it) or HttpResponse(body=b"once"))

    assert oracle.canister.put_once(URL) == b"once"
    assert [it.method.upper() for it in seen] == ["PUT"]


def test_with_no_answer_it_times_out_after_a_minute(oracle):
    call, outcall = waiting(oracle)
    oracle.net.advance(59)
    assert not call.done

    oracle.net.advance(2)

    assert call.done
    assert oracle.net.outcalls() == []
    with rejected(TRANSIENT, "Canister http request timed out"):
        oracle.finish("http_request", call)
    with pytest.raises(UsageError):
        outcall.respond(HttpResponse())


def test_answers_come_in_the_order_that_the_test_gives_them(oracle):
    calls = [oracle.canister.fetch_tidily.submit(f"{URL}/{n}") for n in range(2)]
    first, second = oracle.net.outcalls()

    second.respond(HttpResponse(body=b"second"))
    assert calls[1].result() == b"second"
    assert not calls[0].done
    first.respond(HttpResponse(body=b"first"))
    assert calls[0].result() == b"first"


def test_a_fork_has_its_own_copy_of_a_waiting_outcall(oracle):
    call, outcall = waiting(oracle)
    fork = oracle.net.fork()

    fork.outcalls()[0].fail("only here")
    fork.settle()
    outcall.respond(HttpResponse(body=b"fine"))

    assert fork.outcalls() == []
    assert oracle.finish("http_request", call)["body"] == b"fine"


@pytest.mark.parametrize(
    "misuse",
    [
        lambda it: it.respond([HttpResponse()] * 12),
        lambda it: it.respond(b"body"),
        lambda it: it.respond(HttpResponse(status=-1)),
        lambda it: it.respond(HttpResponse(headers={"a": 1})),
        lambda it: it.fail("no", code=9),
    ],
)
def test_a_wrong_answer_is_refused_and_the_outcall_still_waits(oracle, misuse):
    call, outcall = waiting(oracle)

    with pytest.raises(UsageError):
        misuse(outcall)

    outcall.respond(HttpResponse(body=b"fine"))
    assert oracle.finish("http_request", call)["body"] == b"fine"


def test_an_error_in_a_mock_reaches_the_test(oracle):
    oracle.net.mock_http(lambda _: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        fetch(oracle)


def test_python_attaches_exactly_the_fee(oracle):
    answering(oracle, body=b"sent")

    post = oracle.canister.post.call(URL, b"12345")
    unbounded = oracle.canister.fetch.call(URL, None)

    assert post.result() == {"status": 200, "headers": [], "body": b"sent!"}
    paid = [(it.trace.calls[0].attached, it.trace.calls[0].refund) for it in (post, unbounded)]
    assert paid == [(fee(len(URL) + 10 + 5 + 7 + 1, 500), 0), (fee(len(URL), 2_000_000), 0)]
    assert "[0..2000000]" in oracle.canister.fetch(URL, 2**60)["Err"]


def test_python_refuses_a_transform_that_is_no_query_before_it_pays(oracle):
    with pytest.raises(Reject, match="`transform` must be a @query") as caught:
        oracle.canister.fetch_wrongly(URL)

    assert caught.value.trace.calls == []


def test_a_python_class_has_a_method_for_a_transform(write):
    source = """
        from cannery.cdk import canister, management, query, update
        from cannery.cdk.management import HttpResponse, TransformArgs

        @canister
        class Reader:
            suffix: bytes = b"?"

            @query
            def trim(self, args: TransformArgs) -> HttpResponse:
                return HttpResponse(200, [], args.response.body[:2] + self.suffix)

            @update
            async def read(self, url: str) -> bytes:
                return (await management.http_request(url, transform=self.trim)).body
    """
    net = Network()
    net.mock_http(lambda it: HttpResponse(body=f"42 {it.node}"))

    assert net.deploy(write("reader.py", source)).read(URL) == b"42?"
