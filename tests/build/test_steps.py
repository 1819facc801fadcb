import gzip
import hashlib
import json

import pytest

from cannery.build.canister import build_canister
from cannery.errors import BuildError, CanneryError, ProjectError
from cannery.project.manifest import load_project

pytestmark = pytest.mark.usefixtures("private_cache")

MODULE = b"\0asm\1\0\0\0"
SHA256 = hashlib.sha256(MODULE).hexdigest()


def script(*commands):
    return {"type": "script", "commands": commands}


def prebuilt(**fields):
    return {"type": "pre-built", **fields}


@pytest.fixture
def build(write, tmp_path):
    write("icp.yaml", "canisters: [kv]")
    write("kv/kv.wasm", MODULE)

    def build(*steps):
        write("kv/canister.yaml", json.dumps({"name": "kv", "build": {"steps": steps}}))
        project = load_project(tmp_path)
        return build_canister(project, project.canister("kv"))

    return build


def test_a_script_runs_in_the_canisters_folder_and_prints_to_stderr(build, tmp_path, capfd):
    artifact = build(
        script('echo "for $ICP_CLI_ENVIRONMENT"', 'cp kv.wasm "$ICP_WASM_OUTPUT_PATH"')
    )

    assert artifact == tmp_path / ".cannery/artifacts/kv.wasm"
    assert artifact.read_bytes() == MODULE
    assert capfd.readouterr() == ("", "for local\n")


def test_each_step_sees_the_output_of_the_last(build):
    compress = 'gzip -c "$ICP_WASM_OUTPUT_PATH" > kv.gz && mv kv.gz "$ICP_WASM_OUTPUT_PATH"'
    artifact = build(prebuilt(path="kv.wasm", sha256=SHA256.upper()), script(compress))
    assert gzip.decompress(artifact.read_bytes()) == MODULE


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (script('echo x > "$ICP_WASM_OUTPUT_PATH"', "exit 3"), "`exit 3` exited with status 3"),
        (script("true"), "No step wrote a module"),
        (prebuilt(path="canister.yaml"), "not a Wasm module"),
        (prebuilt(path="gone.wasm"), "Cannot read .*gone.wasm: No such file"),
        (prebuilt(path="kv.wasm", sha256="0" * 64), f"is {SHA256}, but the step expects 0000"),
    ],
)
def test_a_failed_build_leaves_the_last_artifact(build, step, message):
    artifact = build(prebuilt(path="kv.wasm"))

    with pytest.raises(CanneryError, match=message):
        build(step)

    assert list(artifact.parent.iterdir()) == [artifact]
    assert artifact.read_bytes() == MODULE


def test_a_download_with_a_hash_is_made_once(build, write, server):
    served = write("served/kv.wasm", MODULE)
    step = prebuilt(url=f"{server}/kv.wasm", sha256=SHA256)
    assert build(step).read_bytes() == MODULE

    served.unlink()

    assert build(step).read_bytes() == MODULE
    with pytest.raises(BuildError, match="404"):
        build(prebuilt(url=f"{server}/kv.wasm"))


def test_a_download_with_the_wrong_hash_is_not_kept(build, write, server, private_cache):
    write("served/kv.wasm", MODULE + b"\0")
    with pytest.raises(BuildError, match="sha256"):
        build(prebuilt(url=f"{server}/kv.wasm", sha256=SHA256))
    assert not private_cache.exists()


def test_another_recipe_is_refused_by_name_when_built(write, tmp_path):
    write("icp.yaml", "canisters:\n- name: kv\n  recipe: {type: '@dfinity/asset-canister@v2.2.1'}")
    project = load_project(tmp_path)
    with pytest.raises(ProjectError, match=r"icp.yaml:3: .*'@dfinity/asset-canister@v2.2.1'"):
        build_canister(project, project.canister("kv"))
