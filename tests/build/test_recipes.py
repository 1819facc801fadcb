"""The Motoko and pre-built recipes, and the builds of `dfx.json`."""

import gzip
import json
import os

import pytest

from cannery import Network
from cannery.build.canister import build_canister
from cannery.build.dfx import expected_ids
from cannery.errors import BuildError
from cannery.project.manifest import load_project
from cannery_emulator import _native
from support.canisters import install_moc
from support.tally import tally


@pytest.fixture
def build(write, tmp_path):
    def build(file, canisters, name="kv", **more):
        write(file, json.dumps({"canisters": canisters, **more}))
        project = load_project(tmp_path)
        return build_canister(project, project.canister(name)).read_bytes()

    return build


def recipe(kind, **configuration):
    fields = {"type": f"@dfinity/{kind}@v2.0.0", "configuration": configuration}
    return "icp.yaml", [{"name": "kv", "recipe": fields}]


@pytest.fixture
def tools(tmp_path, monkeypatch):
    (folder := tmp_path / "tools").mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("DFX_MOC_PATH", raising=False)
    return folder


def test_a_prebuilt_module_keeps_its_bytes_unless_it_is_to_be_changed(build, write):
    write("kv.wasm.gz", published := gzip.compress(tally(padding=9999), mtime=1))
    assert build(*recipe("prebuilt", path="kv.wasm.gz", compress=True)) == published

    metadata = [{"name": "age", "value": 61}]
    changed = build(*recipe("prebuilt", path="kv.wasm.gz", shrink=True, metadata=metadata))
    assert _native.read_metadata(changed)["age"] == b"61"
    assert b"x" * 9999 not in gzip.decompress(changed)
    with pytest.raises(BuildError, match="sha256"):
        build(*recipe("prebuilt", path="kv.wasm.gz", sha256="0" * 64))


def test_the_motoko_recipe_takes_its_compiler_and_packages_from_mops(build, write, tools, tmp_path):
    moc = install_moc(write("pinned/mops.toml", "").parent)
    write("mops.toml", "")
    write(
        "tools/mops",
        f"""
        #!/bin/sh
        case "$*" in "toolchain bin moc") echo {moc};; sources) echo --package sums lib;; esac
    """,
    ).chmod(0o755)
    write("lib/lib.mo", "module { public let answer = 42 }")
    write(
        "src/main.mo",
        """
        import Sums "mo:sums";
        persistent actor { public query func get() : async Nat { Sums.answer } }
    """,
    )

    module = build(*recipe("motoko", main="src/main.mo", args="--enhanced-orthogonal-persistence"))

    assert Network().deploy(module).get() == 42
    assert "enhanced-orthogonal-persistence" in _native.read_metadata(module)


def test_motoko_under_dfx_calls_the_canister_that_it_imports(build, write, tools, tmp_path):
    install_moc(tools)
    write("tally.wasm", tally(init="(nat64) ->"))
    write("tally.did", "service : (nat64) -> { add : (nat64) -> (nat64) }")
    write(
        "src/main.mo",
        """
        import Tally "canister:tally";
        persistent actor { public func bump() : async Nat64 { await Tally.add(2) } }
    """,
    )
    custom = {"type": "custom", "wasm": "tally.wasm", "candid": "tally.did"}

    module = build("dfx.json", {"kv": {"main": "src/main.mo"}, "tally": custom})

    net = Network()
    net.deploy(
        tmp_path / "tally.wasm", 5, canister_id=expected_ids(load_project(tmp_path))["tally"]
    )
    assert net.deploy(module).bump() == 7


def test_a_missing_moc_is_named(build, tools, monkeypatch):
    monkeypatch.setenv("PATH", str(tools))
    with pytest.raises(BuildError, match=r"no Motoko compiler\. Put `moc` on your PATH"):
        build(*recipe("motoko", main="main.mo"))


def test_a_custom_build_gets_the_variables_of_dfx_but_no_password(build, write, monkeypatch):
    monkeypatch.setenv("CANNERY_PASSWORD", "secret")
    write("made.wasm", tally(candid=None))
    write("kv.did", "service : { total : () -> (nat64) query }")
    write("build.sh", '#!/bin/sh\ncp made.wasm "$1"; env > seen').chmod(0o755)
    env_file = write(".env", "MINE=1\n")
    metadata = [
        {"name": "candid:service"},
        {"name": "where", "content": "far", "networks": ["ic"]},
        {"name": "where", "content": "near"},
    ]
    ledger = "ryjl3-tyaaa-aaaaa-aaaba-cai"
    fields = {"type": "custom", "build": "build.sh kv.wasm", "wasm": "kv.wasm", "candid": "kv.did"}
    canisters = {
        "kv": fields | {"metadata": metadata, "gzip": True, "dependencies": ["icp-ledger"]},
        "icp-ledger": fields | {"remote": {"id": {"local": ledger}}},
    }

    for _ in range(2):
        module = build("dfx.json", canisters, output_env_file=".env")

    assert Network().deploy(gzip.decompress(module)).total() == 0
    assert _native.read_metadata(module)["where"] == b"near"
    seen = env_file.with_name("seen").read_text()
    for expected in (f"CANISTER_ID_ICP_LEDGER={ledger}", "DFX_NETWORK=local", "PATH_ICP_LEDGER=/"):
        assert expected in seen
    assert "CANNERY_PASSWORD" not in seen
    assert env_file.read_text().startswith("MINE=1\n")
    assert env_file.read_text().count(f"CANISTER_ID_ICP_LEDGER='{ledger}'") == 1


def test_rust_under_dfx_is_built_by_cargo(
    template_project, cargo_env, build, tmp_path, monkeypatch
):
    for name, value in cargo_env.items():
        monkeypatch.setenv(name, value)
    for path in template_project.iterdir():
        if path.name not in ("icp.yaml", ".cannery"):
            (tmp_path / path.name).symlink_to(path)
    (tmp_path / "kv.did").write_text("service : { lookup : (text) -> (opt nat64) query }")

    package = load_project(template_project).canister("hello").recipe.configuration.package
    module = build("dfx.json", {"kv": {"type": "rust", "package": package, "candid": "kv.did"}})

    kv = Network().deploy(module)
    assert (kv.lookup("a"), dir(kv)) == (None, ["id", "lookup"])


def test_an_embedded_interface_needs_none_of_the_files_that_it_imports(build, write):
    write("kv.wasm", tally(candid=None))
    types = write("types.did", "type Total = nat64;")
    write("kv.did", 'import "types.did";\nservice : { total : () -> (Total) query }')
    fields = {"type": "custom", "wasm": "kv.wasm", "candid": "kv.did"}

    module = build("dfx.json", {"kv": fields | {"metadata": [{"name": "candid:service"}]}})

    types.unlink()
    assert Network().deploy(module).total() == 0
