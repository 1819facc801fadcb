"""A file gives the same result however it was saved, or else a message that names the cause."""

import io
import json
import re
import sys
from pathlib import Path

import pytest

from cannery import BuildError, CanneryError, Identity, Network, candid, identity, keystore
from cannery.compiler.canister import compile_canister
from cannery.files import read_stdin
from cannery.network import modules
from cannery.project import release
from cannery.project.manifest import load_project, load_wishes
from cannery.project.mappings import IdFile
from cannery.project.sources import Sources
from cannery.testing.budgets import file as budgets

LEDGER = "ryjl3-tyaaa-aaaaa-aaaba-cai"
KEY = identity.new_pem().decode()
OWNER = Identity.from_pem(KEY).principal
FIVE = b"DIDL\x00\x01\x7b\x05"  # (5 : nat8)
MERGE = "<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> main\n"
STEP = "canisters:\n- name: kv\n  build:\n    steps:\n    - "

# The file under test is added to these, or takes the place of one.
PROJECT = {
    "icp.yaml": "canisters: [{name: kv, build: {steps: []}, upgrade_args: {path: args.txt}}]",
    "kv.wat": '(module (@custom "icp:public candid:service" "service : (nat8) -> {}"))',
    "main.did": 'import "lib/types.did";\nservice : { get : () -> (Count) }',
    "lib/types.did": "type Count = nat;",
    "secret": "",
}


def upgrade_argument():
    project = load_project()
    built = release.from_module(project, project.canister("kv"), Path("kv.wat"))
    return built.argument(is_upgrade=True)


def kv_with(field):
    Path("icp.yaml").write_text(f"canisters: [{{name: kv, build: {{steps: []}}, {field}}}]")
    return load_project().canister("kv")


def hex_argument():
    return kv_with("init_args: {path: args.hex, format: hex}").init_args.read()


def variables():
    canister = kv_with("settings: {environment_variables: {A: {path: variable}}}")
    return canister.settings.read_environment_variables()


def under_dfx():
    Path("icp.yaml").unlink()
    Path("dfx.json").touch()
    return Path.cwd()


def piped():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("stdin").read_bytes())))
        return read_stdin().split()


def methods():
    return list(candid.load("main.did").methods)


READERS = {
    "icp.yaml": lambda: load_project().unsupported,
    "dfx.json": lambda: load_project(under_dfx()).canister("kv").init_args.value,
    "cannery.toml": lambda: load_wishes(Path.cwd()).replicas,
    "canister_ids.json": lambda: str(IdFile(under_dfx(), "ic").read()["kv"]),
    "budgets.toml": lambda: budgets.read(Path("budgets.toml")).tolerance_percent,
    "main.did": methods,
    "lib/types.did": methods,
    "kv.wat": lambda: list(modules.load("kv.wat").interface.methods),
    "args.txt": upgrade_argument,
    "args.hex": hex_argument,
    "variable": variables,
    "stdin": piped,
    "key.pem": lambda: identity.take_in("a", Path("key.pem"), encrypt=False).principal,
    "config/identities/a.pem": lambda: Identity.load("a").principal,
    "password": lambda: keystore.ask_password("a"),
    ".gitignore": lambda: Sources(Path.cwd()).ignores(Path("secret").absolute()),
}

CLEAN = {
    "icp.yaml": ("# é\nnetworks:\n- name: local\n  mode: managed\n  nns: False\n", ()),
    "dfx.json": ('{"canisters": {\n"kv": {"init_arg": "(\\"é\\")"}}}\n', '("é")'),
    "cannery.toml": ("# é\n[network]\nreplicas = 4\n", 4),
    "canister_ids.json": (f'{{"kv": {{\n"ic": "{LEDGER}"}}}}\n', LEDGER),
    "budgets.toml": ("# é\nversion = 1\ntolerance_percent = 7\n", 7),
    "main.did": (
        '// import "gone.did";\n/* é */ import\t"lib/types.did";\n'
        'service : { "import" : () -> (Count); "get" : () -> () }\n',
        ["get", "import"],
    ),
    "lib/types.did": ('// é\nimport "../lib/types.did";\ntype Count = nat;\n', ["get"]),
    "kv.wat": (
        ';; é\n(module (@custom "icp:public candid:service" "service : { a : () -> () }"))\n',
        ["a"],
    ),
    "args.txt": ("// é (6)\n5 // with no parentheses\n", FIVE),
    "args.hex": ("4449444c0\n0017b05\n", FIVE),
    "variable": ("café\n", {"A": "café"}),
    "stdin": ('("é",\n1)\n', ['("é",', "1)"]),
    "key.pem": (f"# é, not ENCRYPTED\n{KEY}", OWNER),
    "config/identities/a.pem": (KEY, OWNER),
    "password": ("café au lait\n", "café au lait"),
    ".gitignore": ("secret\n# é\nout\\\n[z-a]\n", True),
}

WAYS = {
    "plain": str.encode,
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "marked twice": lambda text: f"\ufeff{text}".encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
}

SLIPS = [
    ("icp.yaml", "canisters: []".encode("utf-16-le"), "icp.yaml:1: This is not UTF-8"),
    ("icp.yaml", MERGE, "A merge is unfinished"),
    ("icp.yaml", "CANISTERS: []", "Did you mean 'canisters'?"),
    ("icp.yaml", "\u200bcanisters: []", "It has an invisible character"),
    ("icp.yaml", "canisters:\n- nmae: kv", "canisters[0].nmae: Unknown key. Did you mean 'name'?"),
    ("icp.yaml", f"{STEP}tpye: script", "steps[0].tpye: Unknown key. Did you mean 'type'?"),
    ("icp.yaml", f"{STEP}type: SCRIPT", "Did you mean 'script'?"),
    (
        "icp.yaml",
        f"{STEP}type: script\n      command: |\n        a \\ \n        b",
        "space follows",
    ),
    ("icp.yaml", "networks: [{name: local, mdoe: managed}]", "Did you mean 'mode'?"),
    ("icp.yaml", "networks: [{name: local, mode: managed, verison: 1}]", "mean 'version'?"),
    ("dfx.json", "{\n“canisters”: {}}", "It has a curly quote"),
    ("dfx.json", MERGE, "A merge is unfinished"),
    ("cannery.toml", "network.timing = “mainnet”", "It has a curly quote"),
    ("cannery.toml", MERGE, "A merge is unfinished"),
    ("canister_ids.json", "// ours\n{}", "JSON has no comments"),
    ("canister_ids.json", f"{{\n{MERGE}}}", "A merge is unfinished"),
    ("budgets.toml", "format =\xa01", "It has a no-break space"),
    ("budgets.toml", "version = 1\ntolerance = 1", "Did you mean 'tolerance_percent'?"),
    ("main.did", "service :\xa0{}", "It has a no-break space"),
    ("main.did", 'import "gone.did";', "Cannot read gone.did"),
    ("main.did", 'import service "lib/types.did";', '"lib/types.did" has no main service'),
    ("lib/types.did", "\ntype Count nat;", "lib/types.did: line 2, column 12"),
    ("lib/types.did", "// é".encode("cp1252"), "lib/types.did:1: This is not UTF-8"),
    (
        "kv.wat",
        r'(module (@custom "icp:public candid:service" "import \"a.did\"; service : A"))',
        "It imports a.did",
    ),
    ("args.txt", "\n\n(“a”)", "args.txt: line 3, column 2: Unknown token “. It has a curly quote"),
    ("args.hex", "0x4449", "args.hex is not hex: pairs of digits"),
]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, write):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CANNERY_CONFIG_DIR", str(tmp_path / "config"))
    monkeypatch.setenv(keystore.FILE_VARIABLE, "password")
    for name, text in PROJECT.items():
        write(name, text)


@pytest.mark.parametrize("name", CLEAN)
def test_a_file_gives_the_same_however_it_was_saved(write, name):
    text, expected = CLEAN[name]
    found = {}
    for way, save in WAYS.items():
        if (name, way) != ("password", "trailing spaces"):
            write("icp.yaml", PROJECT["icp.yaml"])
            Path("config/identities/a.pem").unlink(missing_ok=True)
            write(name, save(text))
            found[way] = READERS[name]()
    assert found == dict.fromkeys(found, expected)


@pytest.mark.parametrize(("name", "content", "cause"), SLIPS, ids=[it[0] for it in SLIPS])
def test_a_slip_is_named(write, name, content, cause):
    write(name, content if isinstance(content, bytes) else content.encode())
    with pytest.raises(CanneryError) as raised:
        READERS[name]()
    assert cause in str(raised.value)


def test_a_space_after_a_password_is_named():
    with pytest.raises(CanneryError, match="has a space at one end"):
        keystore.decrypt_pem(b"", "tea ")


def test_dfx_json_warns_once_of_each_slip_and_not_of_the_keys_of_dfx(write, caplog):
    values = {"compute_alocation": 1, "snapshot_visibility": "public"}
    own = {"declarations": {}, "frontend": {}, "source": [], "pullable": {}, "tech_stack": {}}
    canister = {"init_args": "(1)", "initialization_values": values, **own}
    networks = {"local": {"bnid": "", "type": "ephemeral", "replica": {}}}
    document = {"canisters": {"kv": canister}, "networks": networks, "version": 1, "dfx": "0.29"}
    write("dfx.json", json.dumps(document))

    assert load_project(under_dfx()).canister("kv").init_args is None
    load_project()

    pattern = r"Warning: dfx\.json:1: (\S+): Unknown key, ignored\. Did you mean '(\w+)'\?"
    assert sorted(re.fullmatch(pattern, it).groups() for it in caplog.messages) == [
        ("canisters.kv.init_args", "init_arg"),
        ("canisters.kv.initialization_values.compute_alocation", "compute_allocation"),
        ("networks.local.bnid", "bind"),
    ]


def test_python_is_read_as_python_reads_it(write):
    source = 'def word():\n\treturn """é\n"""  \n'
    write("a.py", WAYS["notepad"](source))
    write("b.py", WAYS["cr"](source))
    write("c.py", f"# -*- coding: cp1252 -*-\n{source}".encode("cp1252"))
    main = (
        "from cannery import cdk\nimport a, b, c\n"
        "@cdk.query\ndef get() -> list[str]:\n\treturn [it.word() for it in (a, b, c)]\n"
    )
    assert Network().deploy(write("main.py", WAYS["notepad"](main))).get() == ["é\n"] * 3


@pytest.mark.parametrize(
    ("source", "ending"),
    [
        ("a = 1".encode("utf-16"), "Save the file as UTF-8."),
        ("a = 'é'".encode("cp1252"), "Save the file as UTF-8."),
        ("é = (".encode("utf-8-sig"), "\n    é = ("),
        ("# coding: cp1252\né = (".encode("cp1252"), "\n    é = ("),
    ],
    ids=["utf-16", "cp1252", "marked", "declared"],
)
def test_a_failed_build_names_the_encoding_or_quotes_the_line_as_typed(write, source, ending):
    with pytest.raises(BuildError) as raised:
        compile_canister(write("main.py", source))
    assert str(raised.value).endswith(ending)
