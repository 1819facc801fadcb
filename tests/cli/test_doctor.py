import json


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
