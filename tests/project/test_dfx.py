"""Reading `dfx.json`."""

import json

import pytest

from cannery import Principal
from cannery.build.canister import check_buildable
from cannery.errors import ProjectError
from cannery.project.manifest import load_project, load_wishes
from cannery.project.site import Site, find_site

CUSTOM = {"type": "custom", "wasm": "a.wasm", "candid": "a.did"}
LEDGER = "ryjl3-tyaaa-aaaaa-aaaba-cai"


@pytest.fixture
def load(write, tmp_path):
    def load(canisters, environment="local", **more):
        write("dfx.json", json.dumps({"canisters": canisters, **more}, indent="\t"))
        return load_project(tmp_path, environment)

    return load


def test_icp_yaml_comes_first(load, write):
    write("icp.yaml", "")
    assert load({"a": CUSTOM}).canisters == {}


def test_canisters_follow_those_that_they_list_or_import(load, write):
    write("src/main.mo", 'import Util "util";\nimport Map "mo:core/Map";\nactor {}')
    write("src/util/lib.mo", 'import Main "../main";\nimport { get; put } "canister:store";')
    canisters = {"app": {"main": "src/main.mo"}, "store": CUSTOM | {"dependencies": ["log"]}}
    project = load(canisters | {"log": CUSTOM, "other": CUSTOM})
    assert [it.name for it in project.select(["app"])] == ["log", "store", "app"]


@pytest.mark.parametrize(
    ("setting", "value", "expected"),
    [
        ("freezing_threshold", "15days 2min 2s", 1_296_122),
        ("freezing_threshold", "1M", 2_630_016),
        ("freezing_threshold", 60, 60),
        ("memory_allocation", "2 GB", 2 * 10**9),
        ("wasm_memory_limit", "2MiB", 2**21),
        ("compute_allocation", "5", 5),
        ("log_visibility", {"allowed_viewers": [LEDGER]}, {"allowed_viewers": [LEDGER]}),
    ],
)
def test_initial_values_are_read_in_base_units(load, setting, value, expected):
    project = load({"a": CUSTOM | {"initialization_values": {setting: value}}})
    assert project.canister("a").settings.model_dump(exclude_none=True) == {setting: expected}


def test_a_remote_canister_is_deployed_only_where_it_has_no_id(load):
    canisters = {"ledger": CUSTOM | {"remote": {"id": {"ic": LEDGER}}, "specified_id": LEDGER}}
    local, ic = load(canisters), load(canisters, "ic")
    assert (list(local.canisters), local.placements["ledger"].id) == (["ledger"], Principal(LEDGER))
    assert (ic.canisters, ic.remote) == ({}, {"ledger": Principal(LEDGER)})


def test_networks_are_environments(load, tmp_path):
    networks = {
        "local": {"bind": "127.0.0.1:4943"},
        "test": {"providers": ["https://a.test"]},
        "staging": {"providers": ["https://icp0.io"]},
        "ic": {"providers": ["https://a.test"]},
    }
    load({}, networks=networks)
    assert load_wishes(tmp_path).port == 4943
    assert [find_site(tmp_path, it) for it in networks] == [
        Site(),
        Site("test", "test", "https://a.test", "fetch"),
        Site("staging", "staging", "https://icp0.io", "mainnet"),
        Site("ic", "ic", "https://icp-api.io", "mainnet"),
    ]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"type": "rust", "candid": "a"}, ":3: canisters.a.package: A rust canister needs"),
        (CUSTOM | {"dependencies": ["aa"]}, r":8: canisters.a.dependencies\[0\]: .*mean 'a'"),
        (CUSTOM | {"dependencies": ["a"]}, "in a circle"),
        (CUSTOM | {"build": 1}, ":7: canisters.a.build: Expected a list"),
        (CUSTOM | {"specified_id": "x"}, ":7: canisters.a.specified_id: "),
        (CUSTOM | {"init_arg": "()", "init_arg_file": "a"}, "only one of"),
        (CUSTOM | {"initialization_values": {"freezing_threshold": "1 age"}}, "15days"),
        (CUSTOM | {"wasm": "a\0"}, ":5: A value holds a NUL"),
        ({"type": "assets", "source": ["\U0001f600"]}, ":4: canisters.a.type: .*'assets'.*`dfx`"),
        ({"type": "pull", "id": LEDGER}, "'pull'.*dfx deps pull"),
        ({"type": "azle"}, "'azle'.*custom canister"),
    ],
    ids=range(11),
)
def test_what_is_wrong_or_beyond_cannery_is_named_with_its_line(load, fields, message):
    with pytest.raises(ProjectError, match=message):
        check_buildable(*load({"a": fields}).select(None))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{\n  // mine\n}", ":2: This is not valid JSON.*no comments"),
        ('{"canisters": {},\n}', "This is not valid JSON.*comma"),
        ("[" * 100_000, "nested too deeply"),
        ("[]", "Expected `key: value` pairs"),
    ],
    ids=range(4),
)
def test_a_file_that_is_not_json_says_why(write, tmp_path, text, message):
    write("dfx.json", text)
    with pytest.raises(ProjectError, match=message):
        load_project(tmp_path)
