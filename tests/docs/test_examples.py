"""The manual's Python runs, its command lines parse, and its links lead somewhere."""

import ast
import json
import re
import shlex
import sys
from pathlib import Path

import pytest
import typer

from cannery import Network
from cannery.cli.app import app
from cannery.compiler.canister import compile_canister
from cannery_emulator import control
from docs import pages, scenes
from docs.pages import PAGES, ROOT

HELLO = ROOT / "templates" / "python" / "main.py"
POLL = ROOT / "course" / "02-queries-and-updates" / "solution" / "main.py"
SOURCES = {it.stem: it for it in Path(__file__).with_name("canisters").glob("*.py")}
SOURCES |= dict.fromkeys(["backend", "hello", "kv", "kv2"], HELLO)
LOCAL_URL = '"http://127.0.0.1:8000"'
COMMAND = re.compile(r"(?:^|^\$ |&& |# .*: )cannery (.*?)(?= +[#&>|] | &&|$)", re.MULTILINE)


def kind_of(name, code):
    if "cannery.cdk" in code or name in ("python-canisters", "stable-memory"):
        return "canister"
    return "test" if re.search(r"^(def test_|@pytest|pytestmark)", code, re.MULTILINE) else "script"


def examples(kind):
    """By page. The tutorial has a test of its own."""
    found = {}
    for name in PAGES.keys() - {"tutorial"}:
        for code in pages.blocks(PAGES[name], "python"):
            if kind_of(name, code) == kind:
                found.setdefault(name, []).append(code)
    return dict(sorted(found.items()))


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modules")
    compiled = {source: compile_canister(source) for source in set(SOURCES.values())}
    for name, source in SOURCES.items():
        (folder / f"{name}.wasm").write_bytes(compiled[source])
    return folder


@pytest.fixture
def project(modules, tmp_path, monkeypatch):
    def declared(name):
        return {"name": name, "build": {"steps": [{"type": "pre-built", "path": f"{name}.wasm"}]}}

    for module in modules.iterdir():
        (tmp_path / module.name).symlink_to(module)
    canisters = [declared(it) for it in ("backend", "hello", "kv", "ledger", "vault")]
    (tmp_path / "icp.yaml").write_text(json.dumps({"canisters": canisters}))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("CANNERY_CONFIG_DIR", str(tmp_path / "config"))
    yield tmp_path
    control.stop(tmp_path / "network")
    for name in "bindings", "bindings.ledger":
        sys.modules.pop(name, None)


def cannery(*words):
    assert not app(list(words), standalone_mode=False)


@pytest.mark.parametrize("name", examples("script"))
def test_a_pages_scripts_run(project, monkeypatch, name):
    if name == "coverage":  # It builds from source.
        (project / "icp.yaml").unlink()
        cannery("init", "hello", "--template", "python")
        monkeypatch.chdir("hello")
    names = {"cannery": cannery}
    exec(scenes.SCRIPTS.get(name, ""), names)
    for code in examples("script")[name]:
        is_served = "connect(" in code
        url = control.start(project / "network", 0).url if is_served else None
        assert code.count("connect(") == code.count(f"connect({LOCAL_URL}"), "It must stay local."
        exec(compile(code.replace(LOCAL_URL, repr(url)), PAGES[name], "exec"), names)


def test_the_tests_pass(project, cli):
    expected = []
    for name, codes in examples("test").items():
        text = "\n\n".join([scenes.TESTS.format(poll=str(POLL)), *map(str.strip, codes)])
        (project / f"test_{name.replace('-', '_')}.py").write_text(text)
        expected += re.findall(r"^def test_", text, re.MULTILINE)

    report = json.loads(cli("test", "--accept-budgets", "--json").stdout)

    assert [it["outcome"] for it in report["tests"]] == ["passed"] * len(expected)


def is_declaration(statement):
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.value).startswith("Stable")
    return isinstance(statement, ast.Import | ast.ImportFrom) or hasattr(statement, "name")


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=f"{name}-{number}")
        for name, codes in examples("canister").items()
        for number, code in enumerate(codes, 1)
    ],
)
def test_a_canister_installs_and_its_statements_run(modules, write, code):
    module, method = ast.parse(scenes.CANISTERS), ast.parse(scenes.METHOD).body[0]
    for statement in ast.parse(code).body:
        (module if is_declaration(statement) else method).body.append(statement)
    module.body.append(method)
    net = Network()

    canister = net.deploy(write("main.py", ast.unparse(module)))
    canister.example(net.deploy(modules / "ledger.wasm"))


def command_of(words):
    """The command that the first words name, and the words after those."""
    command = typer.main.get_command(app)
    while words and hasattr(command, "commands") and not words[0].startswith(("-", "[", "...")):
        assert words[0] in command.commands, f"There is no command {words[0]}."
        command, words = command.commands[words[0]], words[1:]
    return command, words


def is_synopsis(line):
    return re.search(r"\[|\.\.\.| [A-Z]+\b", re.sub(r"'.*'", "", line))


def command_lines(page):
    """What follows each `cannery` in a shell, and whether it is meant to be typed as it is."""
    for code in pages.blocks(page, "sh", "", "console"):
        joined = re.sub(r"\\\n|\n +(?=\[)", " ", code)
        for line in COMMAND.findall(joined):
            yield line, not is_synopsis(line)
    for span in pages.spans(page):
        if span.startswith("cannery ") and not span.startswith("cannery <kind>"):
            yield span.removeprefix("cannery "), False


@pytest.mark.parametrize("name", PAGES)
def test_command_lines_parse(name, tmp_path, monkeypatch):
    """None is run. A synopsis or a mention needs only its command and options to exist."""
    monkeypatch.chdir(tmp_path)
    for line, is_whole in command_lines(PAGES[name]):
        command, rest = command_of(shlex.split(line))
        options = {
            "--help",
            *(it for param in command.params for it in param.opts + param.secondary_opts),
        }
        assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", line)) <= options, line
        if is_whole:
            command.make_context(line, rest)


@pytest.mark.parametrize("name", PAGES)
def test_links_resolve(name):
    page, broken = PAGES[name], []
    for link in pages.links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in pages.anchors(target)):
            broken.append(link)
    assert broken == []
