import json
from dataclasses import replace
from pathlib import Path

import pytest

from cannery import Identity, connect
from cannery_emulator import control
from conftest import Cli
from support.tally import tally


class Project:
    """A project of pre-built canisters, and the command in it. Its network takes any free port."""

    def __init__(self, cli):
        self.cli = replace(cli, env={**cli.env, "CANNERY_PORT": "0"})
        self.root = cli.cwd
        self.network = self.root / ".cannery" / "network"
        self.ids_file = self.root / ".cannery" / "ids.json"
        self.sections = {}
        self.declare(tally={})

    def declare(self, **canisters):
        """Each is given its other keys in `icp.yaml`, and a module unless it has one."""
        entries = []
        for name, keys in canisters.items():
            build = {"steps": [{"type": "pre-built", "path": f"{name}.wasm"}]}
            entries.append({"name": name, "build": build, **keys})
            if not (self.root / f"{name}.wasm").exists():
                self.module(name, tally())
        (self.root / "icp.yaml").write_text(
            json.dumps({"canisters": entries, **self.sections}, indent=1)
        )

    def module(self, name, wasm):
        (self.root / f"{name}.wasm").write_bytes(wasm)

    def json(self, *args, **options):
        return json.loads(self.cli(*args, "--json", **options).stdout)

    def deploy(self, *args):
        return {it["name"]: it["action"] for it in self.json("deploy", *args)["canisters"]}

    def id(self, name="tally"):
        local = json.loads(self.ids_file.read_text())["environments"]["local"]
        return local["canisters"][name]["id"]

    def connect(self):
        """Looks at the network as the command's own identity, without a process for each look."""
        key = Path(self.cli.env["CANNERY_CONFIG_DIR"], "identities", "default.pem").read_text()
        return connect(control.find(self.network).url, identity=Identity.from_pem(key))

    def handle(self, name="tally"):
        return self.connect().canister(self.id(name))

    def status(self, name="tally"):
        return self.connect().management.canister_status({"canister_id": self.handle(name).id})

    def refuses(self, *args, status=2, **options):
        """The command's one message. It printed no result."""
        done = self.cli(*args, status=status, **options)
        assert done.stdout == ""
        assert done.stderr.count("Error: ") == 1, done.stderr
        return done.stderr.partition("Error: ")[2]


@pytest.fixture
def project(cli):
    project = Project(cli)
    yield project
    control.stop(project.network)


@pytest.fixture
def deployed(project):
    project.cli("deploy")
    return project


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A deployed project for a whole file, for tests that do not mind what the others did."""
    config = {"CANNERY_CONFIG_DIR": str(tmp_path_factory.mktemp("config"))}
    project = Project(Cli(tmp_path_factory.mktemp("shared"), config))
    project.declare(tally={}, bare={}, private={})
    project.module("bare", tally(candid=None))
    project.module("private", tally(candid="private"))
    try:
        project.cli("deploy")
        yield project
    finally:
        control.stop(project.network)
