"""A broken project file is reported by file, line and field."""

import pytest

from cannery.errors import ProjectError
from cannery.project.manifest import load_project

CANISTER = "canisters:\n  - name: kv\n"
RUST = f"{CANISTER}    recipe:\n      type: '@dfinity/rust'\n"
STEP = f"{CANISTER}    build:\n      steps:\n        - "

CASES = [
    ("canister: []", "1: canister: Unknown key. Did you mean 'canisters'?"),
    ("- kv", "1: Expected `key: value` pairs."),
    ("\ncanisters: kv", "2: canisters: Expected a list."),
    ("canisters:\n  - gone", "2: canisters[0]: There is no canister.yaml at 'gone'."),
    ("canisters:\n  - build: {steps: []}", "2: canisters[0].name: This field is required."),
    ("canisters:\n  - name: ../kv", "2: canisters[0].name: Expected letters, digits"),
    (CANISTER, "2: canisters[0]: Give exactly one of 'build' and 'recipe'."),
    (f"{CANISTER}    biuld: {{}}", "3: canisters[0].biuld: Unknown key. Did you mean 'build'?"),
    (f"{RUST}  - {{name: kv, build: {{steps: []}}}}", "5: canisters[1].name: The name 'kv' is"),
    (
        f"{RUST}      configuration:\n        pakage: kv",
        "6: canisters[0].recipe.configuration.pakage: Unknown key. Did you mean 'package'?",
    ),
    (
        f"{RUST}    settings:\n      memory_allocation: 4 tons",
        "6: canisters[0].settings.memory_allocation: Expected a whole amount",
    ),
    (
        f"{RUST}    settings:\n      compute_allocation: 101",
        "6: canisters[0].settings.compute_allocation: Input should be less than or equal to 100.",
    ),
    (
        f"{RUST}    settings:\n      log_visibility: all",
        "6: canisters[0].settings.log_visibility: Input should be 'controllers' or 'public'.",
    ),
    (f"{RUST}    init_args: {{value: xy, format: hex}}", "5: canisters[0].init_args: The 'value'"),
    (f"{STEP}command: make", "5: canisters[0].build.steps[0]: The field 'type' is required."),
    (
        f"{STEP}type: prebuilt",
        "5: canisters[0].build.steps[0].type: Unknown type 'prebuilt'. Did you mean 'pre-built'?",
    ),
    (
        f"{STEP}type: script\n          commands: make",
        "6: canisters[0].build.steps[0].commands: Expected a list.",
    ),
    (
        f"{STEP}type: pre-built\n          path: a\n          sha256: 12",
        "7: canisters[0].build.steps[0].sha256: Expected 64 hex digits, not '12'.",
    ),
    (f"{CANISTER}    name: again", "3: This is not valid YAML: the key 'name' is given twice."),
    ("canisters:\n\t- kv", "2: This is not valid YAML: while scanning for the next token"),
    ("canisters: [\n", "2: This is not valid YAML"),
    ("canisters: !!int x", "1: This is not valid YAML: could not determine a constructor"),
    ('canisters: ["\\0"]', "1: This is not valid YAML: a value holds a NUL."),
    ("# é\n\x07", "2: This is not valid YAML: control characters are not allowed."),
    ("[" * 900, "1: This is nested too deeply."),
    ("canisters: []\n# café".encode("latin-1"), "2: This is not UTF-8."),
]


@pytest.fixture
def complaint(tmp_path, monkeypatch):
    def complaint():
        monkeypatch.chdir(tmp_path)
        with pytest.raises(ProjectError) as raised:
            load_project()
        return str(raised.value)

    return complaint


@pytest.mark.parametrize(("content", "message"), CASES, ids=[message for _, message in CASES])
def test_the_message_names_file_line_and_field(write, complaint, content, message):
    write("icp.yaml", content if isinstance(content, bytes) else content.encode())
    assert complaint().startswith(f"icp.yaml:{message}")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("canisters:\n\t- kv", "Indent with spaces, not tabs."),
        ("canisters:\n  - name:\xa0kv\n    build: {}", "Line 2 has a no-break space"),
    ],
)
def test_invisible_white_space_is_named_as_the_cause(write, complaint, content, cause):
    write("icp.yaml", content)
    assert cause in complaint()


def test_an_error_in_another_file_names_that_file(write, complaint):
    write("icp.yaml", "canisters: [kv]")
    write("kv/canister.yaml", "name: kv\nrecipe: {}")
    assert complaint() == "kv/canister.yaml:2: recipe.type: This field is required."
