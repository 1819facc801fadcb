"""Environments, networks and dependencies in `icp.yaml`."""

import pytest

from cannery.errors import ProjectError, UsageError
from cannery.project.manifest import load_project, load_wishes
from cannery.project.root import find_root
from cannery.project.site import Site, find_site

BUILD = "build: {steps: []}"
CANISTERS = f"canisters: [{{name: a, {BUILD}}}, {{name: b, {BUILD}}}]\n"
KEY = "ab" * 133


def connected(fields, name="far"):
    return f"networks: [{{name: {name}, mode: connected, {fields}}}]\n"


@pytest.fixture
def load(write, tmp_path):
    def load(content, environment="local"):
        write("icp.yaml", content)
        return load_project(tmp_path, environment)

    return load


def test_an_environment_chooses_canisters_and_replaces_what_they_say(load, write):
    write(
        "kv/canister.yaml",
        f"name: kv\n{BUILD}\ninit_args: (1)\nsettings: {{compute_allocation: 1}}",
    )
    write("kv/args.txt", "(2)")
    write(
        "stages/staging.yaml",
        """
        name: staging
        canisters: [kv]
        settings: {kv: {freezing_threshold: 1d}}
        init_args: {kv: {path: args.txt}}
    """,
    )
    manifest = f"canisters: [kv, {{name: mock, {BUILD}}}]\nenvironments: [stages/*]"

    assert load(manifest).canister("kv").init_args.read() == "(1)"
    staging = load(manifest, "staging")
    (kv,) = staging.select(None)
    assert kv.init_args.read() == "(2)"
    assert kv.settings.model_dump(exclude_none=True) == {"freezing_threshold": 86_400}
    with pytest.raises(UsageError, match="'staging' does not list the canister mock"):
        staging.canister("mock")


@pytest.mark.parametrize(
    ("fields", "url", "root_key"),
    [
        ("url: 'https://a.test', root-key: fetch", "https://a.test", "fetch"),
        (f"api-url: 'http://[::1]:80', root-key: {KEY}", "http://[::1]:80", bytes.fromhex(KEY)),
        ("url: 'http://127.0.0.1:1', root-key: mainnet", "http://127.0.0.1:1", "mainnet"),
        ("url: 'https://ICP0.io./', root-key: fetch", "https://ICP0.io./", "mainnet"),
        ("url: 'https://a.ic0.app', root-key: fetch", "https://a.ic0.app", "mainnet"),
        ("url: 'https://myicp.net', root-key: fetch", "https://myicp.net", "fetch"),
    ],
    ids=range(6),
)
def test_a_root_key_is_fetched_only_when_asked_and_never_from_mainnet(load, fields, url, root_key):
    project = load(connected(fields) + "environments: [{name: prod, network: far}]", "prod")
    assert project.site == Site("prod", "far", url, root_key)


def test_ic_is_always_there_with_its_key_pinned(load):
    assert load("", "ic").site == Site("ic", "ic", "https://icp-api.io", "mainnet")


@pytest.mark.parametrize(
    ("content", "url"),
    [
        ("networks: [{name: local, mode: managed}]", None),
        ("networks: [far.yaml]", None),
        (connected("url: 'http://a.test', root-key: fetch", "local"), "http://a.test"),
        ("networks: [far.yaml]\nenvironments: [{name: local, network: far}]", "http://b.test"),
    ],
)
def test_the_quick_look_finds_a_local_environment_that_is_elsewhere(write, tmp_path, content, url):
    write("far.yaml", "{name: far, mode: connected, url: 'http://b.test', root-key: fetch}")
    write("icp.yaml", content)
    assert find_site(tmp_path, "local").url == url


def test_the_gateway_names_the_port(write, tmp_path):
    write("icp.yaml", "networks: [{name: local, mode: managed, gateway: {port: 4943}}]")
    assert load_wishes(tmp_path).port_for(tmp_path) == 4943


PROD = "environments: [{name: prod, network: far}]"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PROD, r":2: environments\[0\].network: There is no network named 'far'"),
        (connected("url: 'http://a.test'") + PROD, "root-key: This field is required"),
        (connected("url: 'http://a.test', root-key: 12") + PROD, "266 hex digits"),
        (connected("url: 'http://a.test', root_key: fetch") + PROD, "Did you mean 'root-key'"),
        (connected("url: 'http://[', root-key: fetch") + PROD, "Expected an http or https URL"),
        (connected("root-key: fetch") + PROD, "exactly one of 'url' and 'api-url'"),
        (connected("", "ic") + PROD.replace("far", "ic"), "cannot be redefined"),
        ("environments: [{name: prod, canisters: [aa]}]", "Did you mean 'a'"),
        ("environments: [{name: prod, settings: {bb: {}}}]", "settings.bb: There is no canister"),
        ("environments: [{name: prod, settings: {a: {x: 1}}}]", "settings.a.x: Unknown key"),
    ],
    ids=range(10),
)
def test_a_slip_is_named_and_stops_only_its_own_environment(load, content, message):
    assert list(load(CANISTERS + content).canisters) == ["a", "b"]
    with pytest.raises(ProjectError, match=message):
        load(CANISTERS + content, "prod")


class TestDependencies:
    @pytest.fixture(autouse=True)
    def diamond(self, write):
        write(
            "libs/mail/icp.yaml",
            f"""
            canisters:
              - {{name: api, {BUILD}, settings: {{controllers: [admin]}}}}
              - {{name: admin, {BUILD}}}
            environments:
              - {{name: local, init_args: {{api: (1), admin: (1)}}}}
        """,
        )
        write(
            "libs/shop/icp.yaml",
            f"""
            canisters: [{{name: api, {BUILD}}}]
            dependencies: [{{name: post, path: ../mail}}]
        """,
        )
        write(
            "icp.yaml",
            f"""
            canisters: [{{name: api, {BUILD}}}]
            dependencies:
              - {{name: mail, path: libs/mail, canisters: [api]}}
              - {{name: shop, path: ./libs/shop, canisters: []}}
            environments:
              - {{name: local, init_args: {{"libs/mail:api": (2)}}}}
              - {{name: staging}}
        """,
        )

    def test_each_is_there_once_and_sees_ids_as_its_own_project_names_them(self, tmp_path):
        found = load_project(tmp_path).canisters
        mail = {"api": "libs/mail:api", "admin": "libs/mail:admin"}

        assert list(found) == ["api", *mail.values(), "libs/shop:api"]
        assert found["api"].bindings == {"api": "api", "mail:api": "libs/mail:api"}
        assert found["libs/mail:api"].bindings == mail
        assert found["libs/shop:api"].bindings["post:admin"] == "libs/mail:admin"
        assert found["libs/mail:api"].settings.controllers == ["libs/mail:admin"]
        assert [found[it].init_args.read() for it in mail.values()] == ["(2)", "(1)"]

    def test_inside_one_its_canisters_are_the_default_and_the_root_is_shared(self, write, tmp_path):
        project = load_project(tmp_path / "libs/shop")
        assert project.root == tmp_path
        assert [it.name for it in project.select(None)] == ["libs/shop:api"]
        assert find_root(write("libs/other/icp.yaml", "").parent) == tmp_path / "libs/other"

    def test_each_must_have_the_environment(self, tmp_path):
        with pytest.raises(ProjectError, match=r"mail/icp\.yaml.*Add `name: staging`"):
            load_project(tmp_path, "staging")

    def test_a_circle_is_refused(self, write, tmp_path):
        write("libs/mail/icp.yaml", "dependencies: [{name: up, path: ../..}]")
        with pytest.raises(ProjectError, match="in a circle"):
            load_project(tmp_path)
