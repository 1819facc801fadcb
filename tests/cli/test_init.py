import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from cannery.project.manifest import load_project

SCHEMA = Path(__file__).parents[3] / "shared/data/icp-yaml-schema.json"


@pytest.mark.parametrize("name", ["hello", "my-App_2", "null"])
def test_init_writes_a_project_under_its_name(cli, tmp_path, name):
    root = tmp_path / name

    done = cli("init", name, "--json")

    assert json.loads(done.stdout) == {"name": name, "template": "rust", "path": str(root)}
    package = load_project(root).canister(name).recipe.configuration.package
    assert f'name = "{package}"' in (root / "Cargo.toml").read_text()
    assert ".cannery/" in (root / ".gitignore").read_text()
    assert not [file for file in root.rglob("*.*") if "{{name}}" in file.read_text()]


@pytest.mark.skipif(not SCHEMA.exists(), reason="DFINITY's schema for icp.yaml is not at hand")
def test_the_project_file_is_valid_for_icp(cli, tmp_path):
    cli("init", "hello")
    manifest = yaml.safe_load((tmp_path / "hello/icp.yaml").read_text())
    jsonschema.validate(manifest, json.loads(SCHEMA.read_text()))


def test_an_empty_folder_is_filled(cli, tmp_path):
    (tmp_path / "hello").mkdir()
    cli("init", "hello")
    assert (tmp_path / "hello/icp.yaml").is_file()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["full"], "already has files"),
        (["file"], "already a file"),
        (["new", "--template", "rsut"], "Did you mean 'rust'?"),
        *(([name], "cannot name a project") for name in ("", ".", "a/b", "1st", "é", "a" * 64)),
    ],
)
def test_a_refusal_changes_nothing(cli, write, tmp_path, args, message):
    write("full/notes.txt", "mine")
    write("file", "mine")
    before = sorted(tmp_path.rglob("*"))

    done = cli("init", *args, status=2)

    assert message in done.stderr
    assert done.stdout == ""
    assert sorted(tmp_path.rglob("*")) == before
