"""Instances, against what PocketIC's source and its clients' suites say of them."""

import json
from base64 import b64decode

import pytest

from cannery import Network, Principal
from support.pocket_ic import MANAGEMENT, NEW, Instance, call, encode, text

MAY_2021 = 1_620_328_630 * 10**9
SOME_MAINNET_ID = Principal("zzztf-6qaaa-aaaah-qfsaa-cai")


def seen_time(pic, probe):
    return int.from_bytes(pic.query(probe, "time"), "little")


def stable(pic, probe):
    return b64decode(pic.post("read/get_stable_memory", canister_id=text(probe))["blob"])


def test_a_new_instance_has_pocket_ics_time_and_first_id(pic):
    assert pic.get("read/get_time") == {"nanos_since_epoch": MAY_2021}
    assert str(pic.create()) == "lxzze-o7777-77777-aaaaa-cai"


def test_instances_share_nothing_and_stay_deleted(server, pic, probe):
    other = Instance(server.http)
    assert other.post("read/get_subnet", canister_id=text(probe)) is None

    other.delete()

    states = server.http.get("/instances").json()
    assert [states[it.created["instance_id"]] for it in (pic, other)] == ["Available", "Deleted"]
    assert "deleted" in other.refusal("update/tick")
    assert "deleted" in server.http.get(f"{other.path}/api/v2/status").text
    assert "not found" in server.http.get("/instances/99999/read/get_time").text


@pytest.mark.parametrize(
    ("canister", "kind"),
    [
        ("ryjl3-tyaaa-aaaaa-aaaba-cai", "NNS"),
        ("rdmx6-jaaaa-aaaaa-aaadq-cai", "II"),
        ("um5iw-rqaaa-aaaaq-qaaba-cai", "II"),
        ("ybpmr-kqaaa-aaaaq-aaaaa-cai", "SNS"),
        ("g4xu7-jiaaa-aaaan-aaaaq-cai", "Bitcoin"),
        ("qoznl-yiaaa-aaaar-7777q-cai", "Fiduciary"),
        ("z474k-xiaaa-aaaao-qaaaa-cai", "TestThresholdKeys"),
        (str(SOME_MAINNET_ID), "Application"),
    ],
)
def test_a_mainnet_id_goes_to_the_subnet_that_has_it_there(server, canister, kind):
    named = "nns", "sns", "ii", "fiduciary", "bitcoin", "test_threshold_keys"
    pic = Instance(server.http, dict.fromkeys(named, NEW))

    probe = pic.probe(Principal(canister))

    assert (str(probe), pic.kind_of(probe), pic.update(probe, "bump")) == (canister, kind, b"\x01")
    assert len(pic.get("read/topology")["subnet_configs"]) == 6 + (kind == "Application")


def test_new_canisters_go_to_an_application_subnet_if_there_is_one(server):
    subnets = {"nns": NEW, "system": [NEW], "verified_application": [NEW], "application": [NEW]}
    for key, kind in [
        ("application", "Application"),
        ("verified_application", "VerifiedApplication"),
        ("system", "System"),
        ("nns", "NNS"),
    ]:
        pic = Instance(server.http, subnets)
        canister = pic.create()
        assert pic.kind_of(canister) == kind
        default = pic.created["topology"]["default_effective_canister_id"]
        assert default == {"canister_id": text(canister)}
        del subnets[key]


def test_a_timer_that_is_due_waits_for_a_round(pic, probe):
    pic.update(probe, "arm", (10**9).to_bytes(8, "little"))
    later = MAY_2021 + 60 * 10**9

    pic.post("update/set_certified_time", nanos_since_epoch=later)
    assert (seen_time(pic, probe), stable(pic, probe)[0]) == (later, 0)

    pic.post("update/tick")
    assert (seen_time(pic, probe), stable(pic, probe)[0]) == (later + 1, 1)


def test_time_goes_only_forwards(pic, probe):
    later = seen_time(pic, probe) + 1
    for _ in range(2):
        pic.post("update/set_time", nanos_since_epoch=later)

    refusal = pic.refusal("update/set_time", nanos_since_epoch=later - 1)
    assert refusal == f"SettingTimeIntoPast(({later}, {later - 1}))"
    assert "2554" in pic.refusal("update/set_time", nanos_since_epoch=2**64 - 1)
    pic.post("update/tick")
    assert seen_time(pic, probe) == later == pic.get("read/get_time")["nanos_since_epoch"]


def test_messages_that_are_submitted_together_share_a_round(pic, probe):
    messages = [pic.submit(probe, "bump") for _ in range(3)]

    assert pic.finish(messages[0]) == b"\x01"

    statuses = [pic.post("read/ingress_status", raw_message_id=it) for it in messages]
    assert statuses == [{"Ok": text([number])} for number in (1, 2, 3)]


def test_a_message_that_was_never_sent_has_no_status(pic):
    message = {"effective_principal": "None", "message_id": text(b"?" * 32)}

    assert pic.post("read/ingress_status", raw_message_id=message) is None
    assert "no ingress" in pic.refusal("update/await_ingress_message", **message)


def test_calls_that_cannot_be_sent(pic, probe):
    def refusal(*parts):
        return pic.refusal("update/submit_ingress_message", **call(*parts))

    assert "does not belong to any subnet" in refusal(Principal.anonymous(), "bump")
    assert "SubnetNotFound" in refusal(probe, "bump", b"", {"SubnetId": text(probe)})
    assert "effective principal" in refusal(MANAGEMENT, "raw_rand")
    assert "too large" in refusal(probe, "bump", bytes(2 << 20))


def test_an_effective_subnet_decides_where_a_canister_is_created(server):
    pic = Instance(server.http, {"application": [NEW, NEW]})
    method = "provisional_create_canister_with_cycles"
    for subnet, config in pic.created["topology"]["subnet_configs"].items():
        request = call(
            MANAGEMENT, method, encode(method, {}), {"SubnetId": text(Principal(subnet))}
        )
        message = pic.post("update/submit_ingress_message", **request)["Ok"]
        assert message["effective_principal"] == request["effective_principal"]
        assert pic.finish(message).endswith(
            b64decode(config["canister_ranges"][0]["start"]["canister_id"])
        )


@pytest.mark.parametrize(
    "endpoint",
    ["read/get_cycles", "read/get_controllers", "read/get_stable_memory", "update/add_cycles"],
)
def test_a_canister_that_is_not_there(pic, endpoint):
    refusal = pic.refusal(endpoint, canister_id=text(SOME_MAINNET_ID), amount=1)

    assert refusal == f"CanisterNotFound(CanisterId({SOME_MAINNET_ID}))"


def test_blobs(server, pic, probe):
    def upload(data, **headers):
        return server.http.post("/blobstore", content=data, headers=headers)

    def refusal(canister, blob):
        request = {"canister_id": text(canister), "blob_id": text(bytes.fromhex(blob))}
        return pic.refusal("update/set_stable_memory", **request)

    plain, broken = upload(b"plain").text, upload(b"plain", **{"content-encoding": "gzip"}).text

    assert server.http.get(f"/blobstore/{plain}").content == b"plain"
    assert server.http.get("/blobstore/00").status_code == 404
    assert upload(b"", **{"content-encoding": "br"}).status_code == 400
    assert "no blob 00" in refusal(probe, "00")
    assert "not gzip" in refusal(probe, broken)
    assert "CanisterIsEmpty" in refusal(pic.create(), plain)
    assert stable(pic, probe) == bytes(65536)


def test_prints_go_to_stderr_as_text(server, pic, probe):
    pic.update(probe, "say", b"hello \x1b[2J")

    line = f"2021-05-06 19:17:10.000000003 UTC: [Canister {probe}] hello \\x1b[2J\n"
    assert line in server.log.read_text()


def test_a_state_dir_has_one_user_and_holds_a_checkpoint(server, tmp_path):
    pic = Instance(server.http, state_dir=str(tmp_path))
    probe = pic.probe(SOME_MAINNET_ID)
    pic.update(probe, "bump")
    again = {"subnet_config_set": {}, "state_dir": str(tmp_path)}
    assert "Another instance" in server.http.post("/instances", json=again).text

    pic.delete()

    assert Network(checkpoint=tmp_path / "instance.ckpt").update(probe, "bump") == b"\x02"
    reopened = Instance(server.http, {}, state_dir=str(tmp_path))
    assert len(reopened.created["topology"]["subnet_configs"]) == 2


@pytest.mark.parametrize(
    ("name", "problem"), [("topology.json", "PocketIC wrote"), ("instance.ckpt", "instance.ckpt")]
)
def test_a_state_dir_that_cannot_be_read_is_left_alone(server, tmp_path, name, problem):
    (tmp_path / name).write_text("{}")
    config = {"subnet_config_set": {"nns": NEW}, "state_dir": str(tmp_path)}

    for _ in range(2):
        assert problem in server.http.post("/instances", json=config).json()["Error"]["message"]

    assert [(it.name, it.read_text()) for it in tmp_path.iterdir()] == [(name, "{}")]


def test_a_downloaded_snapshot_has_the_replicas_layout(pic, probe, tmp_path):
    pic.update(probe, "bump")
    chunk = pic.manage("upload_chunk", canister_id=probe, chunk=b"chunk")["hash"]
    snapshot = pic.manage("take_canister_snapshot", canister_id=probe)["id"]
    request = {
        "sender": {"principal_id": text(Principal.anonymous())},
        "canister_id": {"canister_id": text(probe)},
        "snapshot_id": text(snapshot),
        "snapshot_dir": str(tmp_path),
    }
    endpoint, stranger = "update/canister_snapshot_download", {"principal_id": text(probe)}
    assert "CanisterSnapshotError" in pic.refusal(endpoint, **request | {"sender": stranger})

    pic.post(endpoint, **request)

    metadata = json.loads((tmp_path / "metadata.json").read_text())
    assert (metadata["globals"], metadata["global_timer"]) == ([{"i32": 0}], "inactive")
    assert (tmp_path / "wasm_chunk_store" / f"{chunk.hex()}.bin").read_bytes() == b"chunk"
    assert "not empty" in pic.refusal(endpoint, **request)
    net = Network()
    assert net.update(net.deploy_snapshot(tmp_path), "bump") == b"\x02"
