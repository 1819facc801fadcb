import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from cannery import UsageError, connect
from cannery.compiler.canister import compile_canister
from cannery_emulator import control
from profiles.canisters import HOSTILE, HOSTILE_METHOD, HOSTILE_NAMES


def test_a_call_on_a_copy_changes_nothing_and_costs_what_the_real_one_does(deployed):
    tried = deployed.json("profile", "tally", "add", "(5)")
    query = deployed.json("profile", "tally", "total", "-o", "out/total.svg")

    assert deployed.handle().total() == 0
    assert tried["instructions"] == deployed.json("call", "tally", "add", "(5)")["instructions"]
    assert query["instructions"] == deployed.json("call", "tally", "total")["instructions"]
    assert [it["name"] for it in tried["frames"] if it["parent"] is None] == ["tally.add"]
    assert Path(query["svg"]) == deployed.root / "out/total.svg"
    assert "tally.add" in "".join(ElementTree.parse(tried["svg"]).getroot().itertext())

    # The last update is the one that `call` made, and it replays on a stopped network too.
    assert deployed.json("profile")["frames"] == tried["frames"]
    control.stop(deployed.network)
    stacks = deployed.cli("profile", "--folded").stdout.splitlines()
    assert sum(int(it.rpartition(" ")[2]) for it in stacks) == tried["instructions"]
    assert deployed.json("profile", "tally", "add", "(5)")["frames"] == tried["frames"]
    assert not control.find(deployed.network)


def test_a_connection_profiles_an_update_by_replay(shared):
    url, tally = control.find(shared.network).url, shared.handle()
    owned = connect(url, identity=shared.connect()._default_caller, state_dir=shared.network)

    call = owned.canister(tally).add.call(1)
    tally.add(2)

    assert call.profile.instructions == call.instructions
    by_id = shared.json("profile", call._document()["request_id"][:8])
    assert by_id["instructions"] == call.instructions
    for unlogged in (tally.add.call(1), owned.canister(tally).total.call()):
        with pytest.raises(UsageError, match="come from its log"):
            _ = unlogged.profile


def test_hostile_names_and_rejects_stay_text(project):
    project.module("odd", HOSTILE)
    project.declare(odd={})
    project.cli("deploy")
    project.cli("call", "odd", HOSTILE_METHOD, "--raw", "--update")

    table, data = project.cli("profile"), project.cli("profile", "--json")
    project.cli("call", "odd", "\x1b[2Jmissing", "--raw", "--update", status=1)
    rejected = project.cli("profile")

    assert set(HOSTILE_NAMES) <= {it["name"] for it in json.loads(data.stdout)["functions"]}
    assert r"\x1b]0;title\x07" in table.stdout
    for done in (table, data, rejected):
        assert not re.search("[\0\x07\x1b\r\u202e]", done.stdout + done.stderr)


def test_a_copy_fails_outcalls_and_says_so(project, write):
    source = """
        from cannery.cdk import CallError, management, reject, update

        @update
        async def fetch() -> None:
            try:
                await management.http_request("https://127.0.0.1:9/", max_response_bytes=1000)
            except CallError as error:
                reject(error.message)
    """
    project.module("web", compile_canister(write("web.py", source)))
    project.declare(web={})
    project.cli("deploy")

    done = project.cli("profile", "web", "fetch", "--folded")

    assert "Its outcalls failed" in done.stderr
    assert "A copy of the network makes no outcalls" in done.stderr
    assert "web.fetch (reject callback);" in done.stdout


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["tally"], "Name a canister and its method"),
        (["nonsense"], "neither a call's id"),
        (["taly", "add"], "Did you mean 'tally'"),
        (["tally", "ad"], "Did you mean 'add'"),
        (["tally", "add", '("x")'], "The arguments of add"),
        (["bare", "add"], "shows no Candid"),
        (["-o", "icp.yaml"], "Name a .svg file"),
        (["--folded", "--json"], "not both"),
    ],
)
def test_misuse_is_explained(shared, args, cause):
    assert cause in shared.refuses("profile", *args)
