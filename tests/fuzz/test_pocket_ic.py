"""Sessions with the PocketIC server, in which most requests are a little wrong.

Whatever a request says, the server binds only loopback, writes only to the test's folder, and
makes no outcall: see `pinned`.
"""

import asyncio
import gzip
import json
import shutil
from base64 import b64decode
from urllib.parse import quote

import httpx
import pytest

from cannery import Network, candid
from cannery.pocket_ic import outcalls
from cannery.pocket_ic.registry import Registry
from cannery.pocket_ic.routes import _OPERATIONS, create_app
from fuzz.management import management_call
from fuzz.mutations import mangle, mutate
from fuzz.oracles import PANIC, capped_memory
from fuzz.signatures import Site, laid_open
from support.certified import CanisterKey
from support.envelopes import content, envelope
from support.pocket_ic import ANYONE, MANAGEMENT, NEW, PROBE, call, encode, fetch_argument, text

ODDITIES = [2**64, 2**128 - 1, 2**128, 10**400, float("nan"), "\ud800", "=", "A" * 41, "None"]
_PINS = {"ip_addr": "127.0.0.1", "Replica": "http://127.0.0.1:1"}
_PLACES = {
    "state_dir",
    "snapshot_dir",
    "cert_path",
    "key_path",
    "domain_custom_provider_local_file",
}
# Their bytes are not mangled, as that could undo a pin.
_WITH_PINS = "/instances", "/http_gateway", "_download", "_upload"


def pinned(value, folder, key=None):
    """Every path is one in `folder`, every address is loopback, and every port is any free one."""
    match value:
        case dict():
            return {name: pinned(it, folder, name) for name, it in value.items()}
        case list():
            return [pinned(it, folder, key) for it in value]
        case str() if key in _PLACES:
            known = "snapshot", "state", "file", "file/below", "new/below", "x" * 300
            return str(folder / (value if value in known else "other"))
        case str() if key in _PINS or key in ("bitcoind_addr", "dogecoind_addr"):
            return _PINS.get(key, "127.0.0.1:1")
        case int() if key == "port":
            return 0
    return value


def to_json(value):
    return json.dumps(value, default=text).encode()


def decoded(value):
    """Base64 as bytes, so that what it stands for is changed and not just its spelling."""
    return value | {key: b64decode(value[key]) for key in ("sender", "canister_id", "payload")}


class Session:
    """An instance with a canister, a snapshot, a blob, and a call that waits for an outcall."""

    def __init__(self, draw, http, folder, signature):
        self.draw, self.http, self.folder, self.signature = draw, http, folder, signature

    async def post(self, endpoint, **body):
        response = await self.http.post(f"/instances/0/{endpoint}", content=to_json(body))
        return response.raise_for_status().json()

    async def manage(self, method, **fields):
        sent = call(MANAGEMENT, method, encode(method, fields))
        message = await self.post("update/submit_ingress_message", **sent)
        reply = await self.post("update/await_ingress_message", **message["Ok"])
        return candid.management().method(method).decode(b64decode(reply["Ok"]))

    async def begin(self):
        await self.http.post("/instances", json={"subnet_config_set": {"application": [NEW]}})
        made = await self.manage("provisional_create_canister_with_cycles", amount=10**14)
        self.probe = made["canister_id"]
        await self.manage("install_code", **made, mode="install", wasm_module=PROBE, arg=b"")
        self.snapshot = (await self.manage("take_canister_snapshot", **made))["id"]
        self.subnet = await self.post("read/get_subnet", **made)
        fetch = call(self.probe, "fetch", fetch_argument("https://127.0.0.1:1/"))
        self.message = (await self.post("update/submit_ingress_message", **fetch))["Ok"]
        await self.post("update/tick")
        self.blob = bytes.fromhex((await self.http.post("/blobstore", content=b"stable")).text)
        download = pinned(self.transfer("snapshot"), self.folder)
        await self.post("update/canister_snapshot_download", **download)
        self.metadata = json.loads((self.folder / "snapshot" / "metadata.json").read_text())
        [self.outcall] = (await self.http.get("/instances/0/read/get_canister_http")).json()

    def transfer(self, name):
        return {
            "sender": {"principal_id": bytes(ANYONE)},
            "canister_id": {"canister_id": bytes(self.probe)},
            "snapshot_id": self.snapshot,
            "replace_snapshot": {"snapshot_id": self.snapshot},
            "snapshot_dir": name,
        }

    def some_call(self):
        draw = self.draw
        effective = [
            "None",
            {"CanisterId": bytes(self.probe)},
            {"SubnetId": self.subnet["subnet_id"]},
        ]
        if draw.random() < 0.6:
            sent = MANAGEMENT, *management_call(draw, self.probe, self.snapshot)
        else:
            method = draw.choice(["bump", "fail", "say", "arm", "time", "info", "certificate"])
            sent = self.probe, method, draw.randbytes(8)
        info = draw.choice([None, {"info": b"adult", "signer": bytes(self.probe)}])
        return decoded(call(*sent, draw.choice(effective))) | {"sender_info": info}

    def some_instance(self):
        draw = self.draw
        kinds = draw.sample(
            ["nns", "sns", "ii", "fiduciary", "bitcoin", "system", "application"], 2
        )
        start = [{"Timestamp": {"nanos_since_epoch": 2 * 10**18}}, {"AutoProgress": {}}, None]
        return {
            "subnet_config_set": {kinds[0]: NEW, kinds[1]: [NEW] * draw.randint(0, 2)},
            "state_dir": draw.choice(
                [None, None, "state", "state", "file", "new/below", "x" * 300]
            ),
            "icp_config": {"canister_backtrace": "Disabled"},
            "icp_features": {"registry": None},
            "initial_time": draw.choice(start),
            "http_gateway_config": {"port": 0} if draw.random() < 0.1 else None,
        }

    def bodies(self):
        """Each POST's, as a client would send it."""
        draw, canister = self.draw, {"canister_id": bytes(self.probe)}
        times = [2 * 10**18, 2**63, *(2**64 - 10**power for power in (0, 3, 9, 12, 13))]
        time = {"nanos_since_epoch": draw.choice(times)}
        reply = {"status": 200, "headers": [{"name": "a", "value": "b"}], "body": b"body"}
        answers = [
            {"CanisterHttpReply": reply},
            {"CanisterHttpReject": {"reject_code": 2, "message": "no"}},
        ]
        of_instance = {
            "read/query": self.some_call(),
            "read/ingress_status": {
                "raw_message_id": self.message,
                "raw_caller": {"principal_id": b"\4"},
            },
            "read/get_controllers": canister,
            "read/get_cycles": canister,
            "read/get_stable_memory": canister,
            "read/get_subnet": canister,
            "read/pub_key": self.subnet,
            "update/submit_ingress_message": self.some_call(),
            "update/await_ingress_message": self.message,
            "update/set_time": time,
            "update/set_certified_time": time,
            "update/add_cycles": canister | {"amount": draw.choice([1, 2**127, 2**128 - 1])},
            "update/tick": {"blockmakers": None},
            "update/mock_canister_http": {
                "subnet_id": self.subnet,
                "request_id": self.outcall["request_id"],
                "response": draw.choice(answers),
                "additional_responses": draw.choices(answers, k=draw.choice([0, 12])),
            },
            "update/canister_snapshot_download": self.transfer(draw.choice(["new/below", "file"])),
            "update/canister_snapshot_upload": self.transfer("snapshot"),
            "update/set_stable_memory": canister | {"blob_id": self.blob},
            "auto_progress": {"artificial_delay_ms": 1},
            "stop_progress": {},
        }
        assert of_instance.keys() >= {path for path, (_, body) in _OPERATIONS.items() if body}
        return {f"/instances/0/{path}": it for path, it in of_instance.items()} | {
            "/instances": self.some_instance(),
            "/http_gateway": {
                "forward_to": {"PocketIcInstance": 0},
                "ip_addr": "127.0.0.1",
                "port": 0,
                "domains": ["localhost"],
            },
            "/verify_signature": self.signature,
        }

    def some_post(self):
        draw, bodies = self.draw, self.bodies()
        path = draw.choice([*bodies, *["/instances/0/update/submit_ingress_message"] * 8])
        oddities = () if path == "/verify_signature" else ODDITIES  # CBOR cannot hold them all.
        body = mutate(draw, bodies[path], oddities) if draw.random() < 0.6 else bodies[path]
        # Through JSON first, so that a path is pinned even if it has become bytes.
        data = to_json(pinned(json.loads(to_json(body)), self.folder))
        if draw.random() < 0.05:
            data = (
                data[: draw.randrange(len(data))]
                if path.endswith(_WITH_PINS)
                else mangle(draw, data)
            )
        if path.endswith("_upload"):
            metadata = to_json(mutate(draw, self.metadata, ODDITIES))
            (self.folder / "snapshot" / "metadata.json").write_bytes(metadata)
        return "POST", path, {"content": data}

    def some_other(self):
        """These have no body that names a place."""
        draw, one = self.draw, f"/instances/{self.draw.choice([0, 0, 1, 2**64])}"
        query = content("query", None, canister_id=bytes(self.probe), method_name="time", arg=b"")
        method, path, body = draw.choice(
            [
                *(("GET", f"{one}/{path}", b"") for path, (_, it) in _OPERATIONS.items() if not it),
                *(
                    ("GET", f"{one}/{it}", b"")
                    for it in ("_/topology", "api/v2/status", "auto_progress")
                ),
                *(
                    ("GET", it, b"")
                    for it in ("/instances", "/http_gateway", f"/blobstore/{self.blob.hex()}")
                ),
                ("POST", f"{one}/api/v3/canister/{self.probe}/query", envelope(query, None)),
                *[("POST", "/blobstore", gzip.compress(draw.randbytes(9) * 9000, mtime=0))] * 3,
                ("POST", "/http_gateway/0/stop", b""),
                ("DELETE", "/instances/1", b""),
            ]
        )
        if draw.random() < 0.3:
            path = "/" + quote(mangle(draw, path[1:].encode()).lstrip(b"/"))
        if draw.random() < 0.1:
            method = draw.choice(["GET", "HEAD", "PUT", "OPTIONS", "DELETE"])
        headers = (
            {"content-encoding": draw.choice(["gzip", "gzip", "br"])} if draw.random() < 0.7 else {}
        )
        return (
            method,
            path,
            {"content": mangle(draw, body) if draw.random() < 0.5 else body, "headers": headers},
        )

    async def send(self, method, path, **options):
        """A blob comes back as it went in, so one that is said to be gzip is not unpacked."""
        async with self.http.stream(method, path, **options) as response:
            body = b"".join([it async for it in response.aiter_raw()])
        return httpx.Response(response.status_code, content=body)

    async def step(self):
        method, path, options = self.some_post() if self.draw.random() < 0.8 else self.some_other()
        try:
            response = await self.send(method, path, **options)
            assert response.status_code < 500, response.text
            assert PANIC not in response.text
        except Exception as failure:
            failure.add_note(f"{method} {path} {options['content'][:1000]}")
            raise
        if response.is_success and path == "/blobstore" and method == "POST":
            self.blob = bytes.fromhex(response.text)
        if response.is_success and path.endswith("submit_ingress_message") and method == "POST":
            self.message = response.json().get("Ok", self.message)
            await self.post("update/tick")
        name = path.rpartition("/")[2] if "headers" not in options else "others"
        is_malformed = "request is wrong" in response.text
        return f"{name}: {'malformed' if is_malformed else response.status_code}"


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A saved instance, and a canister's signature."""
    net, path = Network(), tmp_path_factory.mktemp("saved") / "instance.ckpt"
    key = CanisterKey(Site(net, net.deploy(PROBE, arg=b"").id))
    signature = {"msg": b"message", "sig": laid_open(key.sign(b"message")), "pubkey": key.public}
    net.checkpoint().export(path)
    return path.read_bytes(), signature | {"root_pubkey": net._core.root_key()}


async def run_session(draw, folder, signature, count):
    registry = Registry()
    transport = httpx.ASGITransport(create_app(registry))
    try:
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
            session = Session(draw, http, folder, signature)
            await session.begin()
            for _ in range(40):
                count(await session.step())
    finally:
        await registry.close()


def test_pocket_ic(cases, sound, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(outcalls, "fetch", lambda _: (2, "No outcall is made."))
    (saved, signature), folder = sound, tmp_path / "files"
    with capped_memory():
        for draw in cases(12):
            shutil.rmtree(folder, ignore_errors=True)
            (folder / "state").mkdir(parents=True)
            (folder / "file").touch()
            (folder / "state" / "instance.ckpt").write_bytes(
                draw.choice([saved, mangle(draw, saved)])
            )
            caplog.clear()
            asyncio.run(run_session(draw, folder, signature, cases.count))
            assert PANIC not in caplog.text
            assert "Traceback" not in caplog.text
