import json

import pytest


def statuses(done):
    return {check["name"]: check["status"] for check in json.loads(done.stdout)["checks"]}


def test_all_is_well_where_a_canister_was_built(cli, template_project):
    found = statuses(cli("doctor", "--json", cwd=template_project, env={"CANNERY_PORT": "0"}))
    assert [found[it] for it in ("toolchain", "linker", "cache", "project", "network")] == [
        "ok"
    ] * 5


def test_what_may_never_be_needed_is_only_a_warning(cli, tmp_path):
    bare = {"PATH": str(tmp_path), "CANNERY_CACHE_DIR": str(tmp_path / "cache")}
    found = statuses(cli("doctor", "--json", env=bare))
    assert [found[name] for name in ("toolchain", "linker", "python", "project")] == ["warning"] * 4


def test_every_error_is_reported_and_the_status_is_1(cli, write):
    write("icp.yaml", "canister: []")

    env = {"CANNERY_CACHE_DIR": str(write("a-file", "")), "CANNERY_PORT": "0"}
    done = cli("doctor", env=env, status=1)

    assert "Set CANNERY_CACHE_DIR" in done.stdout
    assert "icp.yaml:1: canister: Unknown key" in done.stdout


@pytest.mark.parametrize(
    ("content", "status", "message"),
    [
        ("networks: [{name: local, mode: managed, subnets: [sns]}]", "error", "sns subnets"),
        ("environments: [{name: prod, network: far}]", "error", "no network named 'far'"),
        ("canisters: [{name: a, recipe: {type: ./mine.hbs}}]", "warning", "cannot run the recipe"),
    ],
    ids=range(3),
)
def test_what_would_be_refused_later_is_flagged(cli, write, content, status, message):
    write("icp.yaml", content)
    done = cli("doctor", "--json", env={"CANNERY_PORT": "0"}, status=int(status == "error"))
    assert statuses(done)["project"] == status
    assert message in done.stdout
