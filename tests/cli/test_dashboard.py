import pytest

from cannery_emulator import control
from support.node import chromium
from support.tally import eventually

NO_SCREEN = dict.fromkeys(("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"), "")


def test_it_starts_the_network_and_opens_the_link_that_it_prints(project, write):
    browser = write("browser", '#!/bin/sh\necho noise; echo "$1" > "$0.opened"\n')
    browser.chmod(0o755)

    done = project.cli("dashboard", env={"BROWSER": str(browser)})

    assert done.stdout.startswith(f"{control.find(project.network).url}/_/dashboard#")
    opened = browser.with_suffix(".opened")
    eventually(lambda: opened.exists() and opened.read_text() == done.stdout)
    assert "Paste the link" in project.cli("dashboard", env=NO_SCREEN).stderr


def test_an_unknown_identity_starts_nothing(project):
    assert "no identity named 'bob'" in project.refuses("dashboard", "--identity", "bob")
    assert not project.network.exists()


@pytest.fixture
def page():
    with chromium() as browser:
        yield browser


def test_the_page_calls_as_the_identity_and_checkpoints_keep_the_names(deployed, page):
    password = {"CANNERY_PASSWORD": "plum"}
    alice = deployed.json("identity", "new", "alice", "--encrypt", env=password)["principal"]
    page.open(deployed.json("dashboard", "--no-open", "--identity", "alice", env=password)["url"])

    page.click("nav :text('Canisters')")
    page.click("tr:has-text('tally') a")
    page.select("#method", "whoami (query)")
    page.click("form .primary:text('Query')")
    assert alice in page.text(".answer")

    page.click("nav :text('Checkpoints')")
    page.click("button:text('Save a checkpoint')")
    page.press("Enter")
    page.wait("td:text-is('checkpoint-1')")
    deployed.cli("reset")
    page.click("[aria-label='Restore checkpoint-1']")
    page.click("dialog .danger")
    page.wait("#toast :text('Restored')")
    assert deployed.cli("call", "tally", "total").stdout == "(0 : nat64)\n"
