"""Auto progress, the IC's own API, and the HTTP gateway."""

import socket
from base64 import b64decode
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import cbor2
import httpx
import pytest

from cannery import Identity, connect
from support import certified
from support.envelopes import content, envelope
from support.pocket_ic import NEW, Instance, fetch_argument, text
from support.tally import eventually

LIVE = {"initial_time": {"AutoProgress": {}}, "http_gateway_config": {}}


@pytest.fixture
def live(server):
    pic = Instance(server.http, {"nns": NEW, "application": [NEW]}, **LIVE)
    yield pic
    server.http.delete(pic.path)


def gateway_of(pic):
    return f"http://127.0.0.1:{pic.created['http_gateway_info']['port']}"


def get(url, **headers):
    return httpx.get(url, headers=headers, trust_env=False, timeout=120)


def status_of(pic, message):
    return eventually(lambda: pic.post("read/ingress_status", raw_message_id=message))


@pytest.mark.parametrize("way", ["gateway", "server"])
def test_an_agent_verifies_its_calls(server, live, way):
    probe = live.probe()
    url = gateway_of(live) if way == "gateway" else f"{server.http.base_url.join(live.path)}/"
    identity = Identity()

    net = connect(url, identity=identity)

    assert net.update(probe, "bump") == b"\x01"
    assert net.submit(probe, "bump").result() == b"\x02"
    assert net.query(probe, "caller") == bytes(identity.__principal__())


def test_timers_run_by_themselves_until_progress_stops(pic, probe):
    def bumps():
        return b64decode(pic.post("read/get_stable_memory", canister_id=text(probe))["blob"])[0]

    pic.post("auto_progress")
    assert "already" in pic.refusal("auto_progress")
    pic.update(probe, "arm", (2 * 10**8).to_bytes(8, "little"))
    assert eventually(bumps) == 1

    pic.post("stop_progress")
    assert pic.get("auto_progress") is False


def test_a_clock_that_was_set_ahead_goes_on_from_there(pic):
    ahead = 2**63
    pic.post("update/set_time", nanos_since_epoch=ahead)

    pic.post("auto_progress")

    eventually(lambda: pic.get("read/get_time")["nanos_since_epoch"] > ahead + 10**7)


def test_with_a_delay_a_synchronous_call_waits_for_its_round(server, pic, probe):
    pic.post("auto_progress", artificial_delay_ms=3_600_000)

    def call(version, canister):
        fields = {"canister_id": bytes(canister), "method_name": "bump", "arg": b""}
        body = envelope(content("call", None, **fields), None)
        return server.http.post(f"{pic.path}/api/{version}/canister/{canister}/call", content=body)

    assert call("v4", probe).status_code == 202
    assert cbor2.loads(call("v4", pic.create()).content)["status"] == "non_replicated_rejection"
    pic.post("stop_progress")
    assert b"\x02" in cbor2.loads(call("v4", probe).content)["certificate"]


def test_a_live_instance_makes_its_outcalls_once(live):
    bodies = []

    class Shop(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"the price")

    with HTTPServer(("127.0.0.1", 0), Shop) as shop:
        Thread(target=shop.handle_request, daemon=True).start()
        argument = fetch_argument(f"http://127.0.0.1:{shop.server_port}/")
        result = status_of(live, live.submit(live.probe(), "fetch", argument))

    assert b"the price" in b64decode(result["Ok"])
    assert bodies == [b"ICP"]


@pytest.fixture
def site(live):
    return connect(gateway_of(live), identity=Identity()).deploy(certified.WEBSITE)


def test_pages_are_verified(live, site):
    certified.publish(site, b"hello")
    host = f"{site.id}.localhost"
    assert get(gateway_of(live), host=host).text == "hello"
    assert get(f"{gateway_of(live)}/?canisterId={site.id}").text == "hello"

    certified.put(site, b"forged")

    assert get(gateway_of(live), host=host).status_code == 503
    assert get(gateway_of(live), host=f"{site.id}.raw.localhost").text == "forged"


def test_a_canister_signature_is_verified(server, live, site):
    key = certified.CanisterKey(site)
    root_key = cbor2.loads(get(f"{gateway_of(live)}/api/v2/status").content)["root_key"]
    parts = {"msg": b"hi", "sig": key.sign(b"hi"), "pubkey": key.public, "root_pubkey": root_key}

    def verify(**changes):
        body = {name: text(it) for name, it in (parts | changes).items()}
        return server.http.post("/verify_signature", json=body).json()

    assert verify() == {"Ok": None}
    for name in parts:
        assert "verification failed" in verify(**{name: parts[name][:-1]})["Err"]


def test_only_pages_from_this_machine_can_use_the_gateway(live):
    status = f"{gateway_of(live)}/api/v2/status"

    assert get(status, origin="http://localhost:5173").headers["access-control-allow-origin"] == "*"
    for foreign in ("example.test", "localhost.example.test", "notlocalhost"):
        assert get(status, origin=f"http://{foreign}").status_code == 403
        assert get(status, host=foreign).status_code == 403
    assert get(f"{gateway_of(live)}/instances").status_code == 404


def test_a_gateway_ends_when_it_is_stopped_or_its_instance_is_deleted(server, live):
    def ports():
        return {it["port"] for it in server.http.get("/http_gateway").json()}

    config = {"forward_to": {"PocketIcInstance": live.created["instance_id"]}}
    first = live.created["http_gateway_info"]
    taken = server.http.post("/http_gateway", json=config | {"port": first["port"]})
    assert "cannot be opened" in taken.json()["Error"]["message"]
    second = server.http.post("/http_gateway", json=config).json()["Created"]

    server.http.post(f"/http_gateway/{second['instance_id']}/stop")
    assert ports() & {first["port"], second["port"]} == {first["port"]}
    live.delete()

    assert first["port"] not in ports()
    for gateway in (first, second):
        socket.create_server(("127.0.0.1", gateway["port"])).close()
