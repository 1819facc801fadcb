import pytest

from cannery.errors import ProjectError, UsageError
from cannery.project.manifest import load_project
from cannery.project.root import find_root

RECIPE = "recipe: {type: '@dfinity/rust@v3.0.0'}"
LOCAL = "networks: [{name: local, mode: managed, "

CLEAN = """\
canisters:
  - name: kv
    build:
      steps:
        - type: script
          command: |
            echo one
            echo two
    init_args: ("é")
"""


@pytest.fixture
def load(write, tmp_path):
    def load(content):
        write("icp.yaml", content)
        return load_project(tmp_path)

    return load


def test_the_root_is_found_from_below(write, tmp_path):
    write("icp.yaml", "")
    assert find_root(write("src/deep/lib.rs", "").parent) == tmp_path


def test_outside_a_project_the_message_points_to_init(tmp_path):
    with pytest.raises(ProjectError, match="cannery init"):
        find_root(tmp_path)


@pytest.mark.parametrize("content", ["", "# nothing yet\n", "canisters:\n", "canisters: []\n"])
def test_a_project_may_be_empty(load, content):
    assert load(content).canisters == {}


def test_canisters_come_inline_by_path_and_by_glob_in_order(load, write, tmp_path):
    for folder in ("services/b", "services/a", "folder", "file"):
        write(f"{folder}/canister.yaml", f"name: {folder.split('/')[-1]}\n{RECIPE}")
    write("services/README.md", "Not a canister.")
    write("services/shared/lib.rs", "")

    project = load(f"canisters: [{{name: z, {RECIPE}}}, services/**, folder, file/canister.yaml]")

    assert list(project.canisters) == ["z", "a", "b", "folder", "file"]
    assert project.canister("z").folder == tmp_path
    assert project.canister("b").folder == tmp_path / "services/b"


def test_an_unknown_canister_suggests_the_near_one(load):
    project = load(f"canisters: [{{name: backend, {RECIPE}}}]")
    with pytest.raises(UsageError, match="Did you mean 'backend'"):
        project.canister("bakend")


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(CLEAN.encode("utf-8-sig"), id="bom"),
        pytest.param(CLEAN.encode("utf-16"), id="utf-16"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(CLEAN.replace("name: kv", "name:\tkv \t# the store").encode(), id="tabs"),
        pytest.param(f"---\n{CLEAN}\n\n...\n".encode(), id="document-marks"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(load, saved):
    canister = load(saved).canister("kv")
    assert canister.build.steps[0].lines == ["echo one\necho two\n"]
    assert canister.init_args.read() == '("é")'


def test_values_stay_as_they_were_typed(load):
    settings = "settings: {environment_variables: {A: no, B: 1.10, C: 010, D: 2026-01-01}}"
    canister = load(f"canisters: [{{name: off, {RECIPE}, {settings}}}]").canister("off")
    variables = canister.settings.read_environment_variables()
    assert list(variables.values()) == ["no", "1.10", "010", "2026-01-01"]


def test_anchors_and_merges_are_followed(load):
    project = load(f"canisters: [&first {{name: a, {RECIPE}}}, {{<<: *first, name: b}}]")
    assert project.canister("b").recipe == project.canister("a").recipe


@pytest.mark.parametrize(
    ("setting", "value", "expected"),
    [
        ("memory_allocation", "2.5gib", 2_684_354_560),
        ("wasm_memory_limit", "1_000 KB", 1_000_000),
        ("log_memory_limit", "4096", 4096),
        ("reserved_cycles_limit", "1.5t", 1_500_000_000_000),
        ("freezing_threshold", "30d", 2_592_000),
        ("compute_allocation", "5", 5),
        ("log_visibility", "public", "public"),
    ],
)
def test_settings_are_read_in_base_units(load, setting, value, expected):
    project = load(f"canisters: [{{name: kv, {RECIPE}, settings: {{{setting}: {value}}}}}]")
    assert project.canister("kv").settings.model_dump(exclude_none=True) == {setting: expected}


@pytest.mark.parametrize(
    ("init_args", "expected"),
    [
        ("'(1)'", "(1)"),
        ("{value: '(1)'}", "(1)"),
        ("{value: '4449444c0000', format: hex}", b"DIDL\0\0"),
        ("{path: args.txt}", "(2)"),
        ("{path: args.hex, format: hex}", b"DIDL\0\0"),
        ("{path: args.bin, format: bin}", b"DIDL\r\n"),
    ],
)
def test_init_args_are_text_or_bytes(load, write, init_args, expected):
    write("kv/args.txt", "(2)\r\n".encode("utf-8-sig"))
    write("kv/args.hex", "4449444C0000\n")
    write("kv/args.bin", b"DIDL\r\n")
    write("kv/canister.yaml", f"name: kv\n{RECIPE}\ninit_args: {init_args}")
    assert load("canisters: [kv]").canister("kv").init_args.read() == expected


def test_a_variable_may_come_from_a_file(load, write):
    write("key.txt", "secret\n")
    settings = "settings: {environment_variables: {KEY: {path: key.txt}}}"
    canister = load(f"canisters: [{{name: kv, {RECIPE}, {settings}}}]").canister("kv")
    assert canister.settings.read_environment_variables() == {"KEY": "secret"}


@pytest.mark.parametrize(
    ("more", "refusal"),
    [
        ("    sync: {steps: [{type: plugin, path: p.wasm}]}", r":4: .*steps\[0\]: .*--no-sync"),
        (f"{LOCAL}ii: true}}]", r":4: networks\[0\].ii: .*'ii'.*pre-built"),
        (f"{LOCAL}artificial-delay-ms: 9}}]", "timing"),
        (f"{LOCAL}image: launcher}}]", "'image'.*connected"),
        (f"{LOCAL}gateway: {{bind: 0.0.0.0}}}}]", "gateway.bind: .*other than 127.0.0.1"),
        (f"{LOCAL}gateway: {{domains: [a.test]}}}}]", "custom domains"),
    ],
)
def test_what_is_unsupported_loads_and_is_refused_at_deploy(load, more, refusal):
    project = load(f"canisters:\n  - name: kv\n    {RECIPE}\n{more}")
    with pytest.raises(ProjectError, match=refusal):
        project.check_deployable(project.canister("kv"))


def test_other_networks_and_environments_do_not_stop_a_local_deploy(load):
    project = load(f"""
        canisters: [{{name: kv, {RECIPE}}}]
        networks: [{{name: test, mode: connected, url: "http://127.0.0.1:1", root-key: fetch}}]
        environments: [{{name: staging, network: test}}]
    """)
    project.check_deployable(project.canister("kv"))
    assert project.unsupported == ()
