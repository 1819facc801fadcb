"""The pool, the cache and the batches of a served network."""

from concurrent.futures import ThreadPoolExecutor

import cbor2
import httpx
import pytest

from cannery import Identity, ProjectError, connect
from cannery.project.manifest import load_wishes
from cannery_emulator import api, control
from cannery_emulator.plan import Plan, QueryPlan
from support import envelopes, load
from support.envelopes import Key
from support.puppet import leaves
from support.spinner import spinner
from support.tally import eventually
from support.wat import numbers, words

LONG = 150_000_000


@pytest.fixture
def serve(tmp_path):
    def serve(**queries):
        url = control.start(tmp_path, 0, Plan(queries=QueryPlan(**queries))).url
        net = connect(url, identity=Identity())
        return url, net, net.deploy(spinner())

    yield serve
    control.stop(tmp_path)


@pytest.fixture
def stats(tmp_path):
    return lambda: control.status(tmp_path)["subnets"][0]["query_stats"]


def test_a_replica_caches_until_the_canister_changes(serve, stats):
    _, net, counter = serve()
    before = stats()
    for count in range(3):
        assert [numbers(net.query(counter, "short", words(1))) for _ in range(4)] == [[count]] * 4
        net.update(counter, "add", words(1))

    assert [stats()[key] - before[key] for key in ("misses", "hits")] == [3, 9]


def test_long_queries_fill_their_own_line_and_hold_up_nothing_else(serve, stats):
    url, net, counter = serve(workers=2)
    net.query(counter, "short", words(1))
    flood = [load.signed("query", None, counter.id, "long", words(LONG, it)) for it in range(260)]

    with ThreadPoolExecutor(1) as threads:
        flooding = threads.submit(load.in_turn, url, flood, len(flood))
        eventually(lambda: stats()["waiting"] > 150)
        net.update(counter, "add", words(1))
        assert numbers(net.query(counter, "short", words(2))) == [1]
        assert stats()["waiting"] > 100
        # Those that wait then find a stopped canister, so the test need not sit them out.
        net.management.stop_canister({"canister_id": counter.id})
        answers = flooding.result()

    refused = [it.body for it in answers if it.status == 429]
    assert set(refused) == {b"Too many queries are waiting for a thread."}
    # The line of 200 can fill before a worker has taken the first from it.
    assert sum(it.status == 200 for it in answers) == len(flood) - len(refused) >= 200


def test_the_gateway_holds_only_so_many_bytes(serve):
    url, net, counter = serve()
    megabytes = bytes(4 << 20)
    unfinished = load.post(f"/api/v3/canister/{counter.id}/call", megabytes)[:-1]
    ask = [load.signed("query", None, counter.id, "short", words(1) + bytes(1000))]

    def status():
        return load.in_turn(url, ask, 1)[0].status

    def is_refused_when_full():
        """A query that comes before the last upload's last bytes has that refused instead."""
        with load.stalled(url, unfinished, api.MAX_HELD_BYTES // len(megabytes)):
            return any(status() == 429 for _ in range(100))

    eventually(is_refused_when_full)

    eventually(lambda: status() == 200)
    assert numbers(net.query(counter, "short", words(1))) == [0]


@pytest.mark.parametrize("kind", ["query", "call"])
def test_a_forged_signature_in_a_batch_is_refused_alone(serve, kind):
    url, _, counter = serve()
    signers = [Key() if number % 16 == 5 else None for number in range(64)]
    keys = [Key("p256" if number == 9 else "ed25519") for number in range(64)]
    requests = [
        load.signed(kind, key, counter.id, "short", words(1), signer=signer)
        for key, signer in zip(keys, signers, strict=True)
    ]

    answers = load.in_turn(url, requests * 4, 64)

    assert [it.status for it in answers] == [400 if it else 200 for it in signers] * 4


def test_calls_in_one_block_share_a_signature_and_learn_nothing_of_each_other(serve):
    url, _, counter = serve()
    requests = [load.signed("call", Key(), counter.id, "add", words(1)) for _ in range(256)]

    answers = load.in_turn(url, requests, 64)

    certificates = [cbor2.loads(cbor2.loads(it.body)["certificate"]) for it in answers]
    assert len({it["signature"] for it in certificates}) < len(requests)
    shown = [leaves(it["tree"]) for it in certificates]
    replies = [value for it in shown for path, value in it.items() if path[-1] == b"reply"]
    assert sorted(numbers(it)[0] for it in replies) == list(range(256))
    ids = [next(path[1] for path in it if path[0] == b"request_status") for it in shown]
    assert [sum(it in answer.body for it in ids) for answer in answers] == [1] * 256


def test_a_synchronous_call_to_a_paused_network_is_told_to_poll(serve, tmp_path):
    url, net, counter = serve()
    control.order(tmp_path, "pause")
    # A call that came before the replica had heard would be answered along with that news.
    for count in range(2):
        fields = {"canister_id": bytes(counter.id), "method_name": "add", "arg": words(count + 1)}
        body = envelopes.envelope(envelopes.content("call", None, **fields), None)
        path = f"/api/v3/canister/{counter.id}/call"
        assert httpx.post(url + path, content=body, trust_env=False, timeout=30).status_code == 202

    control.order(tmp_path, "resume")

    eventually(lambda: numbers(net.query(counter, "short", words(1))) == [2])


def test_an_agent_verifies_certificates_that_share_a_signature(serve):
    _, net, counter = serve()
    with ThreadPoolExecutor(16) as threads:
        replies = threads.map(lambda _: net.update(counter, "add", words(1)), range(64))
        assert sorted(numbers(it)[0] for it in replies) == list(range(64))


def test_a_project_sizes_the_cache_and_the_pool(write, tmp_path):
    write("icp.yaml", "canisters: []")
    write("cannery.toml", '[network.queries]\ncache_mib = 0\nsharding = "hard"')
    assert load_wishes(tmp_path).plan().queries == QueryPlan(0, 4, "hard")

    write("cannery.toml", "[network.queries]\nworkers = 0")
    with pytest.raises(ProjectError, match=r"network.queries.workers: A replica has 1 to 64"):
        load_wishes(tmp_path)
