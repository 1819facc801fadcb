"""Runs `cannery-pocket-ic`, and speaks its REST API with no client in between."""

import os
import shutil
import subprocess
import sys
from base64 import b64decode, b64encode
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from cannery import Principal, candid
from cannery_emulator import _native
from support.tally import eventually

ANYONE = Principal.anonymous()
MANAGEMENT = Principal("aaaaa-aa")
NEW = {"state_config": "New", "instruction_config": "Production"}
_PROBE = Path(__file__).parents[1] / "pic" / "probe.wat"
PROBE = _native.assemble_wat(_PROBE.read_text(), _PROBE)


def executable():
    folders = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    found = shutil.which("cannery-pocket-ic", path=folders)
    assert found, "Run `make install`."
    return found


class Server(NamedTuple):
    process: subprocess.Popen
    port_file: Path
    log: Path
    http: httpx.Client


@contextmanager
def serving(folder, *options):
    port_file, log = folder / "port", folder / "log"
    with log.open("w") as output:
        command = [executable(), "--port-file", port_file, *map(str, options)]
        process = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        line = eventually(lambda: port_file.exists() and port_file.read_text())
        url = f"http://127.0.0.1:{int(line)}"
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
            yield Server(process, port_file, log, http)
    finally:
        process.terminate()
        process.wait(120)
    assert "Traceback" not in log.read_text(), log.read_text()


def text(data):
    return b64encode(bytes(data)).decode()


def encode(method, argument):
    return candid.management().method(method).encode((argument,))


def fetch_argument(url="https://localhost/price", **fields):
    """For the probe's `fetch`."""
    headers = [{"name": "accept", "value": "text/plain"}]
    request = {"url": url, "method": "post", "headers": headers, "body": b"ICP"}
    return encode("http_request", {**request, "max_response_bytes": 1000, **fields})


class Instance:
    def __init__(self, http, subnets=None, **config):
        subnets = {"application": [NEW]} if subnets is None else subnets
        response = http.post("/instances", json={"subnet_config_set": subnets, **config})
        assert response.status_code == 201, response.text
        self.created = response.json()["Created"]
        self.path = f"/instances/{self.created['instance_id']}"
        self.http = http

    def get(self, endpoint):
        return self.http.get(f"{self.path}/{endpoint}").raise_for_status().json()

    def post(self, endpoint, status=200, **body):
        response = self.http.post(f"{self.path}/{endpoint}", json=body)
        assert response.status_code == status, response.text
        return response.json()

    def refusal(self, endpoint, status=400, **body):
        return self.post(endpoint, status, **body)["message"]

    def delete(self):
        self.http.delete(self.path).raise_for_status()

    def submit(self, canister, method, arg=b""):
        return self.post("update/submit_ingress_message", **call(canister, method, arg))["Ok"]

    def finish(self, message):
        result = self.post("update/await_ingress_message", **message)
        return b64decode(result["Ok"]) if "Ok" in result else result["Err"]

    def update(self, canister, method, arg=b""):
        return self.finish(self.submit(canister, method, arg))

    def query(self, canister, method):
        return b64decode(self.post("read/query", **call(canister, method))["Ok"])

    def manage(self, method, **fields):
        reply = self.update(MANAGEMENT, method, encode(method, fields))
        return candid.management().method(method).decode(reply)

    def create(self, specified_id=None):
        fields = {"amount": 10**14, "specified_id": specified_id}
        return self.manage("provisional_create_canister_with_cycles", **fields)["canister_id"]

    def probe(self, specified_id=None):
        canister = self.create(specified_id)
        module = {"wasm_module": PROBE, "arg": b""}
        self.manage("install_code", mode="install", canister_id=canister, **module)
        return canister

    def kind_of(self, canister):
        subnet = self.post("read/get_subnet", canister_id=text(canister))["subnet_id"]
        configs = self.get("read/topology")["subnet_configs"]
        return configs[str(Principal.from_bytes(b64decode(subnet)))]["subnet_kind"]


def call(canister, method, arg=b"", effective="None"):
    parties = {"sender": text(ANYONE), "canister_id": text(canister)}
    return {**parties, "effective_principal": effective, "method": method, "payload": text(arg)}
