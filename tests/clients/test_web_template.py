"""What a new user does first, on the `web` template."""

import httpx
import pytest

from cannery_emulator import control
from conftest import Cli
from support.node import browse


@pytest.fixture(scope="module")
def shop(tmp_path_factory, cargo_env):
    """The command, in a project that is deployed."""
    folder = tmp_path_factory.mktemp("web")
    env = {"CANNERY_CONFIG_DIR": str(folder / "config"), "CANNERY_PORT": "0", **cargo_env}
    Cli(folder, env)("init", "My_Shop", "--template", "web")
    cli = Cli(folder / "My_Shop", env)
    try:
        cli("deploy")
        yield cli
    finally:
        control.stop(cli.cwd / ".cannery" / "network")


def get(cli, host, path="/"):
    url = control.find(cli.cwd / ".cannery" / "network").url
    return httpx.get(url + path, headers={"host": host}, trust_env=False, timeout=120)


def test_the_page_calls_its_backend_in_chromium(shop):
    address = shop("deploy").stdout.split()[-1]
    before = int(get(shop, "my_shop.localhost", "/count").text)
    shown = [("text", "button:enabled"), ("text", "output")]

    seen = browse(
        ("open", address),
        ("text", "h1"),
        *shown,
        ("click", "button"),
        *shown,
        ("evaluate", "getComputedStyle(document.querySelector('main')).textAlign"),
    )

    assert seen[:2] == [200, "My_Shop"]
    assert (seen[3], seen[6], seen[7]) == (str(before), str(before + 1), "center")
    assert shop("call", "My_Shop", "increment").stdout == f"({before + 2} : nat64)\n"
    shop("deploy", "--mode", "upgrade")
    assert get(shop, "my_shop.localhost", "/count").text == str(before + 2)


@pytest.mark.parametrize("path", ["/nowhere", "/count/", "/a/b/c?d", "/increment", "/%20"])
def test_even_a_missing_page_is_certified(shop, path):
    response = get(shop, "my_shop.localhost", path)
    assert (response.status_code, response.text) == (404, "Not found")


def test_the_templates_own_tests_pass(shop):
    assert "2 passed" in shop("test").stdout


def test_a_name_counts_only_on_the_network_where_it_was_given(shop):
    ids = shop.cwd / ".cannery" / "ids.json"
    hosts = "My_Shop.localhost", "my_shop.local.localhost", "my_shop.raw.localhost"
    assert [get(shop, host).status_code for host in hosts] == [200] * 3
    assert "Deployed: My_Shop" in get(shop, "shop.localhost").text
    stale = ids.read_text()

    shop("reset")
    shop("deploy")

    assert get(shop, hosts[0]).status_code == 200
    fresh = ids.read_text()
    for text in (stale, "[]"):
        ids.write_text(text)
        assert get(shop, hosts[0]).status_code == 400
    ids.write_text(fresh)
