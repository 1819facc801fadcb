import json
import stat
from pathlib import Path

import pytest


def test_a_new_identity_is_private_listed_and_signs_once_it_is_in_use(deployed):
    alice = deployed.cli("identity", "new", "alice").stdout.strip()
    key = Path(deployed.cli.env["CANNERY_CONFIG_DIR"], "identities", "alice.pem")
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert deployed.json("call", "tally", "whoami")["value"] != alice

    deployed.cli("identity", "use", "alice")

    assert deployed.json("call", "tally", "whoami")["value"] == alice
    lines = [line.split() for line in deployed.cli("identity", "list").stdout.splitlines()]
    assert lines[:2] == [["*", "alice", alice], ["anonymous", "2vxsx-fae"]]
    assert "Cannot deploy tally." in deployed.refuses("deploy", status=1)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["new", "../up"], "cannot name an identity"),
        (["new", "anonymous"], "already"),
        (["use", "defalt"], "Did you mean 'default'?"),
    ],
)
def test_misuse_is_named(cli, args, message):
    assert message in cli("identity", *args, status=2).stderr


def test_a_key_is_never_replaced_and_a_bad_one_hides_no_other(cli):
    cli("identity", "new", "alice")
    key = Path(cli.env["CANNERY_CONFIG_DIR"], "identities", "alice.pem")
    key.write_text("mangled")

    assert "already" in cli("identity", "new", "alice", status=2).stderr
    listed = cli("identity", "list", "--json")

    assert key.read_text() == "mangled"
    assert str(key) in listed.stderr
    found = {it["name"]: bool(it["principal"]) for it in json.loads(listed.stdout)["identities"]}
    assert found == {"alice": False, "anonymous": True, "default": True}
