import hashlib
import json
import os
import pty
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from cannery import Identity, Principal, UsageError, identity

PASSWORD = "caf\u00e9 au lait"
UNLOCKED = {"CANNERY_PASSWORD": PASSWORD}
KEYS = {
    "ed25519": ed25519.Ed25519PrivateKey.generate(),
    "secp256k1": ec.generate_private_key(ec.SECP256K1()),
    "p-256": ec.generate_private_key(ec.SECP256R1()),
}


def pem(key, password=None):
    lock = forms.BestAvailableEncryption(password.encode()) if password else forms.NoEncryption()
    return key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, lock)


def principal(key):
    """Self-authenticating, as the specification derives it."""
    der = key.public_key().public_bytes(forms.Encoding.DER, forms.PublicFormat.SubjectPublicKeyInfo)
    return Principal.from_bytes(hashlib.sha224(der).digest() + b"\x02")


def stored(cli, name):
    return Path(cli.env["CANNERY_CONFIG_DIR"], "identities", name)


@pytest.fixture
def alice(cli, write):
    cli("identity", "import", "alice", write("key.pem", pem(KEYS["ed25519"])), env=UNLOCKED)
    return str(principal(KEYS["ed25519"]))


@pytest.mark.parametrize("password", [None, PASSWORD], ids=["plain", "encrypted"])
@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
def test_every_kind_of_key_is_imported(cli, write, monkeypatch, key, password):
    for name, value in (cli.env | UNLOCKED).items():
        monkeypatch.setenv(name, value)
    file = write("key.pem", pem(key, password).decode().replace("\n", "\r\n").encode("utf-16"))
    identity.take_in("alice", file, encrypt=False)
    assert Identity.load("alice").principal == principal(key)


def test_the_file_is_as_documented(cli, alice):
    file = stored(cli, "alice.json")
    document = json.loads(file.read_text())
    salt, nonce, key = (bytes.fromhex(document[it]) for it in ("salt", "nonce", "key"))
    secret = hashlib.scrypt(PASSWORD.encode(), salt=salt, n=2**17, r=8, p=1, maxmem=2**28, dklen=32)

    assert AESGCM(secret).decrypt(nonce, key, bytes(Principal(alice))) == pem(KEYS["ed25519"])
    assert (document["version"], document["principal"]) == (1, alice)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert [it.name for it in file.parent.iterdir()] == ["alice.json"]


def test_it_is_listed_without_the_password_and_signs_only_with_it(deployed, alice, write):
    deployed.cli("identity", "use", "alice")
    listed = deployed.cli("identity", "list").stdout.splitlines()
    assert listed[0].split() == ["*", "alice", alice, "encrypted"]

    whoami = "call", "tally", "whoami"
    assert "Set CANNERY_PASSWORD_FILE" in deployed.refuses(*whoami)
    assert "password is wrong" in deployed.refuses(*whoami, env={"CANNERY_PASSWORD": "tea"})
    file = write("password", "cafe\u0301 au lait\r\n".encode("utf-8-sig"))
    assert deployed.json(*whoami, env={"CANNERY_PASSWORD_FILE": str(file)})["value"] == alice


def test_an_export_is_the_key_and_a_name_is_taken_once(cli, alice):
    assert cli("identity", "export", "alice", env=UNLOCKED).stdout == pem(KEYS["ed25519"]).decode()
    assert "already" in cli("identity", "new", "alice", status=2).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"principal": "2vxsx-fae"}, "has been changed"),
        ({"version": 2}, "Upgrade Cannery"),
        ({"salt": None}, "damaged"),
    ],
)
def test_a_changed_file_is_refused(cli, alice, monkeypatch, change, message):
    file = stored(cli, "alice.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    monkeypatch.setenv("CANNERY_CONFIG_DIR", cli.env["CANNERY_CONFIG_DIR"])
    with pytest.raises(UsageError, match=rf"alice\.json: .*{message}"):
        Identity.load("alice", password=PASSWORD)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"not a key", "key in PEM"), (pem(KEYS["p-256"], "tea"), "password is wrong")],
    ids=["no key", "another password"],
)
def test_a_bad_import_stores_nothing(cli, write, content, message):
    done = cli("identity", "import", "alice", write("key.pem", content), env=UNLOCKED, status=2)
    assert message in done.stderr
    assert not list(stored(cli, "").glob("alice*"))


@pytest.mark.parametrize(("again", "status"), [("secret", 0), ("secert", 2)])
def test_a_new_password_is_typed_twice_and_not_echoed(cli, again, status):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "cannery", "identity", "new", "alice", "--encrypt"]
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    with subprocess.Popen(
        command, env=os.environ | cli.env, start_new_session=True, **streams
    ) as it:
        os.close(theirs)
        screen = b""
        for prompt, answer in ((b"New password", "secret"), (b"Again", again)):
            while prompt not in screen:
                screen += os.read(ours, 1000)
            os.write(ours, f"{answer}\n".encode())
        assert it.wait(120) == status
    os.close(ours)
    assert b"secret" not in screen
    assert stored(cli, "alice.json").exists() == (status == 0)
