"""What Cannery lacks, bad input, and requests that a web page might send."""

import gzip
import re
import socket
from pathlib import Path

import pytest

from cannery.pocket_ic.blobs import Blob
from cannery.pocket_ic.errors import ERROR_NAMES, Refusal
from support import wat
from support.folders import flip, shorten
from support.pocket_ic import NEW, Instance, text

ON = "DefaultConfig"


def subnet(**spec):
    return {"subnet_config_set": {"application": [NEW | spec]}}


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"icp_features": {"registry": ON, "sns": None, "bitcoin": ON}}, "`registry`, `bitcoin`"),
        ({"bitcoind_addr": ["127.0.0.1:18444"]}, "bitcoind_addr"),
        ({"dogecoind_addr": ["127.0.0.1:18444"]}, "dogecoind_addr"),
        ({"mainnet_nns_subnet_id": True}, "mainnet_nns_subnet_id"),
        ({"disable_ingress_validation": True}, "disable_ingress_validation"),
        ({"icp_config": {"canister_execution_rate_limiting": "Disabled"}}, "rate_limiting"),
        ({"icp_config": {"function_name_length_limits": "Disabled"}}, "length_limits"),
        ({"subnet_config_set": {"cloud_engine": [NEW]}}, "cloud_engine"),
        ({"subnet_config_set": {"application": [NEW] * 32}}, "31 subnets"),
        ({"subnet_config_set": {"nns": None, "application": []}}, "needs a subnet"),
        (subnet(state_config={"FromBlobStore": "AA=="}), "FromBlobStore"),
        (subnet(instruction_config="Benchmarking"), "Benchmarking"),
        (subnet(cost_schedule="Free"), "Free"),
        (subnet(subnet_admins=[{"principal_id": "BA=="}]), "subnet_admins"),
        (subnet(instruction_config=3), "instruction_config"),
        ({"initial_time": {"Timestamp": {"nanos_since_epoch": 1}}}, "no earlier than"),
        ({"initial_time": {"Timestamp": {"nanos_since_epoch": 2**64 - 1}}}, "2554"),
        ({"http_gateway_config": {"ip_addr": "0.0.0.0"}}, "127.0.0.1 only"),
        ({"http_gateway_config": {"domains": ["example.test"]}}, "example.test"),
        ({"http_gateway_config": {"https_config": {"cert_path": "a"}}}, "https_config"),
        ({"state_dir": "a\0b"}, "state_dir"),
    ],
)
def test_no_instance_is_made_of(server, config, named):
    before = server.http.get("/instances").json()

    response = server.http.post("/instances", json=subnet() | config)

    assert response.status_code == 400
    assert named in response.json()["Error"]["message"]
    assert len(server.http.get("/instances").json()) == len(before)


def test_operations_that_are_missing(server, pic):
    assert "blockmakers" in pic.refusal("update/tick", blockmakers=[{"subnet": {}}])
    for endpoint in ("update/delete_subnet", "update/mock_flexible_canister_http"):
        assert endpoint in pic.refusal(endpoint, 404)
    assert server.http.delete(f"/instances/{'9' * 5000}").status_code == 404
    config = {"forward_to": {"Replica": str(server.http.base_url)}}
    assert "Replica" in server.http.post("/http_gateway", json=config).json()["Error"]["message"]


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"canister_id": "AA=="}, "`amount`"),
        ({"canister_id": "AA==", "amount": -1}, "`amount`"),
        ({"canister_id": "AA==", "amount": "1"}, "`amount`"),
        ({"canister_id": "AA==", "amount": 2**128}, "`amount`"),
        ({"canister_id": "é", "amount": 1}, "`canister_id`"),
        ({"canister_id": [1], "amount": 1}, "base64"),
        ({"canister_id": text(bytes(30)), "amount": 1}, "29 bytes"),
    ],
)
def test_a_wrong_field_is_named(pic, body, named):
    assert named in pic.refusal("update/add_cycles", **body)


@pytest.mark.parametrize("body", [b"{", b"\xff", b"[" * 100_000, b"[]"], ids=range(4))
def test_a_body_that_is_no_object(server, body):
    assert server.http.post("/instances", content=body).status_code == 400


@pytest.mark.parametrize(
    "headers", [{"origin": "https://example.test"}, {"origin": "null"}, {"host": "example.test"}]
)
def test_a_web_page_cannot_use_the_server(server, pic, headers):
    for method, path in [
        ("POST", "/instances"),
        ("POST", "/blobstore"),
        ("DELETE", pic.path),
        ("GET", f"{pic.path}/api/v2/status"),
    ]:
        assert server.http.request(method, path, headers=headers, json=subnet()).status_code == 403
    pic.post("update/tick")


@pytest.mark.parametrize(
    ("path", "size"),
    [
        ("/blobstore", 2 << 30),
        ("/instances", 8 << 20),
        ("{}/update/mock_canister_http", 128 << 20),
        ("{}/api/v2/canister/aaaaa-aa/call", 4 << 20),
    ],
)
def test_a_body_past_its_limit_is_refused_unread(server, pic, path, size):
    head = f"POST {path.format(pic.path)} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {size + 1}"
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), 120) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_body_of_no_stated_length_is_limited_too(server):
    pieces = (bytes(1 << 20) for _ in range(9))

    assert server.http.post("/instances", content=pieces).status_code == 413


def test_a_blob_unpacks_only_up_to_a_limit():
    blob = Blob(gzip.compress(bytes(1000)), is_gzipped=True)

    assert blob.unpack(limit=1000) == bytes(1000)
    with pytest.raises(Refusal, match="more than 999 bytes"):
        blob.unpack(limit=999)


def test_a_stable_memory_that_is_larger_than_a_blob_is_not_read(pic):
    grow = wat.update("grow", "(drop (call $stable64_grow (i64.const 32769)))", wat.REPLY)
    canister, module = pic.create(), {"wasm_module": wat.canister(grow), "arg": b""}
    pic.manage("install_code", mode="install", canister_id=canister, **module)
    pic.update(canister, "grow")

    refusal = pic.refusal("read/get_stable_memory", canister_id=text(canister))

    assert "2,147,549,184 bytes, and a blob at most 2,147,483,648" in refusal


@pytest.mark.parametrize("harm", [flip, shorten])
def test_a_damaged_state_dir_is_refused_by_name(server, tmp_path, harm):
    Instance(server.http, state_dir=str(tmp_path)).delete()
    harm(file := tmp_path / "instance.ckpt")

    response = server.http.post("/instances", json=subnet() | {"state_dir": str(tmp_path)})

    assert response.status_code == 400
    assert response.json()["Error"]["message"].startswith(f"{file} is damaged")


def test_every_error_code_of_the_core_has_its_name():
    source = Path(__file__).parents[2] / "native/crates/protocol/src/reject.rs"
    names = {
        f"IC0{code}": name for name, code in re.findall(r"(\w+) = (\d{3}),", source.read_text())
    }

    # The round hundreds stand for an outcall's rejects, which only canisters get.
    assert {it for it, _ in names.items() - ERROR_NAMES.items()} == {
        f"IC0{code}00" for code in range(1, 7)
    }
