import hashlib
import json
import os
import signal

import pytest

MODULE = b"\0asm\1\0\0\0"


@pytest.fixture(autouse=True)
def _project(write):
    write("empty.wasm", MODULE)
    write(
        "icp.yaml",
        """
        canisters:
          - name: front
            build: &copy {steps: [{type: pre-built, path: empty.wasm}]}
          - name: back
            build: *copy
        """,
    )


def test_all_canisters_are_built_by_default(cli):
    assert cli("build").stdout.splitlines() == [
        "front: .cannery/artifacts/front.wasm (8 bytes)",
        "back: .cannery/artifacts/back.wasm (8 bytes)",
    ]


def test_json_describes_the_modules_from_any_folder(cli, write, tmp_path):
    done = cli("build", "back", "--json", cwd=write("src/lib.rs", "").parent)

    path, sha256 = tmp_path / ".cannery/artifacts/back.wasm", hashlib.sha256(MODULE).hexdigest()
    built = {"name": "back", "path": str(path), "bytes": 8, "sha256": sha256}
    assert json.loads(done.stdout) == {"canisters": [built]}


def test_an_unknown_canister_is_misuse_and_nothing_is_built(cli, tmp_path):
    assert "Did you mean 'back'?" in cli("build", "front", "bakc", status=2).stderr
    assert not (tmp_path / ".cannery").exists()


def test_a_broken_project_file_is_one_line_of_plain_text(cli, write):
    write("icp.yaml", r'"[red]\e[2Jcanisters": []')
    assert cli("build", status=1).stderr == (
        "Error: icp.yaml:1: [red]\\x1b[2Jcanisters: Unknown key. Did you mean 'canisters'?\n"
    )


def test_an_error_of_the_system_names_its_file(cli, write):
    write(".cannery", "a file in the way")
    assert cli("build", status=1).stderr.endswith(".cannery/artifacts: Not a directory.\n")


def test_ctrl_c_ends_a_build_with_130(cli, write, tmp_path):
    step = "{type: script, command: 'echo started; exec sleep 60'}"
    write("icp.yaml", f"canisters: [{{name: slow, build: {{steps: [{step}]}}}}]")

    with cli.spawn("build") as process:
        assert "started\n" in iter(process.stderr.readline, "")
        os.killpg(process.pid, signal.SIGINT)
        _, stderr = process.communicate(timeout=20)

    assert process.returncode == 130
    assert "Traceback" not in stderr
    assert not (tmp_path / ".cannery").exists()
