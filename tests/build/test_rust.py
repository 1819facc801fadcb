"""The `@dfinity/rust` recipe, with the real cargo."""

import gzip
import json
import shutil
import tomllib

import pytest
import wasmtime

from cannery.build.rust import cargo_build
from cannery.build.wasm import has_metadata
from cannery.errors import BuildError

CDYLIB = '[lib]\ncrate-type = ["cdylib", "rlib"]\n'

EXPORTS_CANDID = """
    #[unsafe(no_mangle)]
    pub extern "C" fn get_candid_pointer() -> *const std::ffi::c_char {
        c"service : { exported : () -> () }".as_ptr()
    }
"""


@pytest.fixture
def crate(write, tmp_path, monkeypatch):
    """Adds a crate to a workspace. It has no registry dependencies, so it builds at once."""
    monkeypatch.setenv("CARGO_TARGET_DIR", str(tmp_path / "somewhere else"))
    write("Cargo.toml", '[workspace]\nresolver = "3"\nmembers = ["crates/*"]')

    def crate(name, source, manifest=CDYLIB):
        package = f'[package]\nname = "{name}"\nedition = "2024"\n'
        write(f"crates/{name}/Cargo.toml", package + manifest)
        return write(f"crates/{name}/src/lib.rs", source).parents[1]

    return crate


def test_the_template_builds_to_a_canister_with_its_candid(template_project):
    module = (template_project / ".cannery/artifacts/hello.wasm").read_bytes()

    compiled = wasmtime.Module(wasmtime.Engine(), module)

    exports = {export.name for export in compiled.exports}
    assert {"canister_update insert", "canister_query lookup"} <= exports
    assert {entry.module for entry in compiled.imports} == {"ic0"}
    candid = module.partition(b"icp:public candid:service")[2].decode()
    assert "insert : (text, nat64) -> ()" in candid
    assert "lookup : (text) -> (opt nat64) query" in candid


def test_the_templates_lock_file_is_complete(template_project, cli, tmp_path):
    cli("init", "hello")

    def packages(project):
        locked = tomllib.loads((project / "Cargo.lock").read_text())["package"]
        return {(package["name"], package["version"]) for package in locked}

    assert packages(tmp_path / "hello") == packages(template_project)


def test_an_unchanged_rebuild_compiles_and_extracts_nothing(template_project, cli, cargo_env):
    artifact = template_project / ".cannery/artifacts/hello.wasm"
    before = artifact.read_bytes()

    done = cli("build", cwd=template_project, env={**cargo_env, "PYTHONPROFILEIMPORTTIME": "1"})

    assert "Compiling" not in done.stderr
    assert "wasmtime" not in done.stderr
    assert artifact.read_bytes() == before


def test_the_module_is_the_packages_own_and_not_a_dependencys(crate):
    crate("base", "")
    folder = crate("my-app", EXPORTS_CANDID, f'{CDYLIB}[dependencies]\nbase.path = "../base"')
    assert cargo_build(folder, "my-app").endswith(b"serviceservice : { exported : () -> () }")


def test_a_crate_without_candid_builds_with_a_warning(crate, caplog):
    assert not has_metadata(cargo_build(crate("kv", ""), "kv"), "candid:service")
    assert "export_candid!" in caplog.text


def test_the_recipes_configuration_is_applied(crate, write, cli, tmp_path):
    crate("kv", EXPORTS_CANDID)
    write("kv.did", "service : {\r\n}".encode("utf-8-sig"))
    metadata = [{"name": "version", "value": "1.10"}]
    configuration = {"candid": "kv.did", "metadata": metadata, "shrink": True, "compress": True}
    recipe = {"type": "@dfinity/rust@v3.0.0", "configuration": configuration}
    write("icp.yaml", json.dumps({"canisters": [{"name": "kv", "recipe": recipe}]}))

    cli("build")

    module = gzip.decompress((tmp_path / ".cannery/artifacts/kv.wasm").read_bytes())
    assert b"icp:public candid:serviceservice : {\n}" in module
    assert b"icp:private version1.10" in module
    assert b"producers" not in module


def test_a_compile_error_is_shown_as_cargo_gives_it(crate, capfd):
    with pytest.raises(BuildError, match="cargo failed"):
        cargo_build(crate("kv", "pub fn f() -> u8 { missing }"), "kv")
    assert "cannot find value `missing`" in capfd.readouterr().err


def test_a_crate_that_is_no_cdylib_is_told_what_to_add(crate):
    with pytest.raises(BuildError, match="cdylib"):
        cargo_build(crate("kv", "", manifest=""), "kv")


def test_locked_refuses_to_write_a_lock_file(crate, capfd):
    with pytest.raises(BuildError):
        cargo_build(crate("kv", ""), "kv", locked=True)
    assert "--locked" in capfd.readouterr().err


def test_a_missing_linker_is_named(crate, monkeypatch, tmp_path):
    folder = crate("kv", "")
    cargo_build(folder, "kv")  # installs the toolchain, if need be, while PATH is whole
    (folder / "build.rs").write_text("fn main() {}")
    tools = tmp_path / "tools"
    tools.mkdir()
    for tool in ("cargo", "rustc"):
        if found := shutil.which(tool):
            (tools / tool).symlink_to(found)
    monkeypatch.setenv("PATH", str(tools))

    with pytest.raises(BuildError, match="no C linker"):
        cargo_build(folder, "kv")
