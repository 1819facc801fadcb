"""A served network makes real requests, here to a server of the test's own on loopback."""

import json
import os
import signal
import socket
import ssl
from datetime import UTC, datetime
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from cannery import Identity, Network, connect
from cannery_emulator import control
from cannery_emulator.folder import Folder
from cannery_emulator.outcalls import Request, fetch
from support.folders import subnet_status
from support.oracle import ORACLE
from support.site import serving
from support.tally import eventually

OWNER = Identity()


@pytest.fixture
def site():
    with serving() as site:
        yield site


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    yield folder
    control.stop(folder)


def reach(folder):
    running = control.find(folder) or control.start(folder, 0)
    return connect(running.url, identity=OWNER, state_dir=folder)


@pytest.fixture(scope="module")
def oracle_id(folder):
    return reach(folder).deploy(ORACLE).id


@pytest.fixture
def oracle(folder, oracle_id):
    return reach(folder).canister(oracle_id)


def test_the_request_is_made_more_than_once_and_as_it_was_given(oracle, site):
    assert oracle.post(f"{site.url}/orders?id=%C3%A9", b"{}")["body"] == b"42!"

    assert len(site.requests) > 1
    for method, path, headers, body in site.requests:
        assert (method, path, body) == ("POST", "/orders?id=%C3%A9", b"{}")
        assert headers["x-name"].encode("latin-1") == "Zoë".encode()
        assert sorted(map(str.lower, headers)) == ["content-length", "host", "user-agent", "x-name"]
        assert headers["user-agent"] == "ic/1.0"


def test_one_that_is_not_replicated_is_made_once(oracle, site):
    assert oracle.put_once(f"{site.url}/fresh") == b"42"

    ((method, _, headers, _),) = site.requests
    assert (method, headers.get_all("a")) == ("PUT", ["1", "2"])


def test_a_fresh_id_in_each_response_is_shown_and_a_transform_strips_it(oracle, site):
    call = oracle.fetch.call(f"{site.url}/fresh", 1_000)

    assert call.result()["Err"].startswith("No consensus could be reached.")
    assert all(part in str(call.trace) for part in ("x-request-id", "id-0", "id-1"))
    assert oracle.fetch_tidily(f"{site.url}/fresh") == b"42"


def test_a_redirect_is_the_response(oracle, site):
    response = oracle.fetch(f"{site.url}/moved", 1_000)["Ok"]

    assert response["status"] == 302
    assert {"name": "location", "value": "/elsewhere"} in response["headers"]
    assert {path for _, path, _, _ in site.requests} == {"/moved"}


def test_failures_have_the_replicas_words(oracle, site):
    def problem(url):
        return oracle.fetch(url, 1_000)["Err"]

    assert problem(f"{site.url}/large") == "Http body exceeds size limit of 1000 bytes."
    assert problem(f"{site.url}/a b").startswith("Failed to parse URL: ")
    assert problem(site.url.replace("http", "ftp")) == "Url need to specify https scheme"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"https://127.0.0.1:{deaf.getsockname()[1]}"
        assert problem(url).startswith("Connecting to 127.0.0.1 failed: ")


def test_a_certificate_is_checked(tmp_path, monkeypatch):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=site")
    times = datetime(2020, 1, 1, tzinfo=UTC), datetime(2120, 1, 1, tzinfo=UTC)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, *times)
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = draft.add_extension(names, critical=False).sign(key, SHA256())
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (pem := tmp_path / "site.pem").write_bytes(certificate.public_bytes(Encoding.PEM) + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)

    with serving(context) as site:
        request = Request(0, b"", "GET", site.url.replace("http", "https"), [], b"", None, 1)
        code, message = fetch(request)
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        trusted = fetch(request)

    assert code == 2
    assert "CERTIFICATE_VERIFY_FAILED" in message
    assert trusted == (200, [("content-length", "2")], b"42")


def test_the_project_says_how_many_requests_are_made(cli, write, site):
    write("icp.yaml", "canisters: []")
    folder, canister = cli.cwd / ".cannery" / "network", None
    for times in 3, 0:
        write("cannery.toml", f"[network]\noutcall_requests = {times}")
        try:
            cli("start", "--detach", "--port", 0)
            canister = reach(folder).canister(canister or reach(folder).deploy(ORACLE))
            answer = canister.fetch(site.url, 1_000)
        finally:
            control.stop(folder)

        assert len(site.requests) == 3
        assert "Ok" in answer if times else "switched off" in answer["Err"]


def test_a_slow_server_holds_up_nothing_else(oracle, site):
    slow = oracle.fetch_tidily.submit(f"{site.url}/slow")
    eventually(lambda: site.requests)

    assert oracle.fetch_tidily(site.url) == b"42"
    assert not slow.done
    site.may_answer.set()
    assert slow.result() == b"42"


@pytest.mark.parametrize("with_supervisor", [False, True], ids=["subnet", "supervisor"])
def test_a_kill_while_it_waits_loses_nothing(folder, oracle, oracle_id, site, with_supervisor):
    oracle.remember.submit(f"{site.url}/slow")
    eventually(lambda: site.requests)
    victims = [control.status(folder)["pid"]] * with_supervisor + [subnet_status(folder)["pid"]]

    for pid in victims:
        os.kill(pid, signal.SIGKILL)
    if with_supervisor:
        eventually(lambda: not control.find(folder))
    site.may_answer.set()

    oracle = reach(folder).canister(oracle_id)
    assert eventually(lambda: oracle.remembered(f"{site.url}/slow")) == [b"42"]


def test_a_replay_needs_no_server(folder, oracle, oracle_id, site):
    oracle.remember(f"{site.url}/fresh")
    oracle.ecdsa("key_1", bytes(32))
    control.stop(folder)
    site.requests.clear()

    (replayed,) = json.loads(Folder(folder).core.replay())

    with Network(state_dir=folder) as net:
        assert net.state_hash(0) == replayed["state_hash"]
        assert net.canister(oracle_id).remembered(f"{site.url}/fresh") == [b"42"]
    assert replayed["blocks"] > 0
    assert site.requests == []
