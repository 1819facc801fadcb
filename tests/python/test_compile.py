"""What goes into a module, and the command that makes one."""

import gzip
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import wasmtime
import yaml

from cannery import BuildError, Network, Reject
from cannery.build.wasm import sections
from cannery.compiler.canister import compile_canister
from cannery_emulator import control

SCHEMA = Path(__file__).parents[3] / "shared/data/icp-yaml-schema.json"
GREETER = """
    from cannery.cdk import query

    @query
    def greet(name: str) -> str:
        return f"Hello, {name}"
"""


def test_the_module_imports_only_ic0_and_carries_its_candid(write):
    module = compile_canister(write("main.py", GREETER))

    imports = dict.fromkeys(section for _, section in sections(module) if section[0] in (1, 2))
    only_imports = wasmtime.Module(wasmtime.Engine(), module[:8] + b"".join(imports))
    assert {it.module for it in only_imports.imports} == {"ic0"}
    assert Network().deploy(module).greet("you") == "Hello, you"


def test_canisters_differ_only_in_memory_export_names_and_data(write):
    first = compile_canister(write("first.py", GREETER))
    second = compile_canister(write("second.py", "table = list(range(100_000))"))

    pairs = zip(sections(first), sections(second), strict=True)
    assert {ours[0] for (_, ours), (_, theirs) in pairs if ours != theirs} == {0, 5, 7, 11}


def test_the_same_source_gives_the_same_bytes_wherever_it_is(cli, write, tmp_path):
    write("a/main.py", "import idna, shapes.square\nwords = {*open('words.txt')}")
    write("a/words.txt", "one\ntwo")
    write("a/shapes/square.py", "import random\nside = random.random(), id(object())")
    shutil.copytree(tmp_path / "a", tmp_path / "far/é b", copy_function=shutil.copyfile)
    write("far/é b/unrelated.py", "")

    cli("compile", "far/é b/main.py", "-o", "other.wasm", env={"PYTHONHASHSEED": "7"})

    ours, other = compile_canister(tmp_path / "a/main.py"), (tmp_path / "other.wasm").read_bytes()
    assert hashlib.sha256(ours).hexdigest() == hashlib.sha256(other).hexdigest()


def test_it_bundles_what_is_imported_or_read_and_nothing_else(write):
    write("late.py", "WORD = 'late'")
    write("shop/__init__.py", "")
    write("shop/prices.py", "def load():\n    from . import tax\n    return tax.RATE")
    write("shop/tax.py", "RATE = 'a fifth'")
    write("shop/data/stock.txt", "tins")
    write("shop/.env", "secret")
    write("motto.txt", "can do")
    write("pages/home.html", "<p>")
    write("private.pem", "secret")
    main = write(
        "main.py",
        """
        import os
        from importlib.resources import files
        from pathlib import Path

        from cannery.cdk import query
        from shop import prices

        MOTTO = (Path(__file__).parent / "motto.txt").read_text()
        PAGES = os.listdir("pages")

        @query
        def everything() -> list[str]:
            import late

            stock = files("shop").joinpath("data/stock.txt").read_text()
            return [MOTTO, late.WORD, prices.load(), stock, read(f"pages/../pages/{PAGES[0]}")]

        @query
        def read(path: str) -> str:
            return Path(path).read_text()
        """,
    )
    canister = Network().deploy(main)

    assert canister.everything() == ["can do", "late", "a fifth", "tins", "<p>"]
    for secret in ("private.pem", "shop/.env"):
        with pytest.raises(Reject, match="FileNotFoundError"):
            canister.read(secret)


def test_an_import_that_is_guarded_may_fail(write):
    guarded = """
    try:
        import ssl
    except ImportError:
        ssl = None

    def later():
        if ssl:
            import absent
    """
    assert Network().deploy(write("main.py", GREETER + guarded)).greet("a") == "Hello, a"


@pytest.mark.parametrize("name", ["token.py", "my-canister.py", "é.v2.py"])
def test_the_main_file_may_have_any_name(write, name):
    assert Network().deploy(write(name, GREETER)).greet("a") == "Hello, a"


def test_objects_made_at_build_time_can_change_and_grow(write):
    main = write(
        "main.py",
        """
        import gc
        from cannery.cdk import update

        items, table, data = [0], {0: []}, bytearray(b"a")

        @update
        def grow(count: int) -> list[int]:
            for number in range(count):
                items.append([number])
                table[len(table)] = items[-1]
                data.append(1)
            gc.collect()
            return [sum(it[0] for it in items[1:]), len(table), len(data)]
        """,
    )
    canister = Network().deploy(main)

    assert canister.grow(3) == [3, 4, 4]
    assert canister.grow(5000) == [3 + sum(range(5000)), 5004, 5004]


def test_the_last_entry_point_works_and_one_more_is_refused(write):
    source = """
        from cannery.cdk import query

        def add(number):
            def method() -> int:
                return number
            query(name=f"m{number}")(method)

        for number in range(COUNT):
            add(number)
    """
    room = 512 - 2  # timers take two
    canister = Network().deploy(write("main.py", source.replace("COUNT", str(room))))
    assert [canister[f"m{number}"]() for number in range(room)] == list(range(room))

    with pytest.raises(BuildError, match=r"has 511 methods and hooks.* can have 510"):
        compile_canister(write("main.py", source.replace("COUNT", str(room + 1))))


def test_the_command_writes_a_module_plain_or_gzipped(cli, write, tmp_path):
    write("main.py", GREETER + "    print('building \\x1b[2J')")

    done = cli("compile", "main.py", "--json")
    cli("compile", "main.py", "-o", "out/main.wasm.gz")

    module = (tmp_path / "main.wasm").read_bytes()
    assert json.loads(done.stdout)["sha256"] == hashlib.sha256(module).hexdigest()
    assert done.stderr.endswith("building \\x1b[2J\n")
    assert gzip.decompress((tmp_path / "out/main.wasm.gz").read_bytes()) == module


def test_a_build_names_no_temporary_file(cli, tmp_path):
    cli("init", "app", "--template", "python")

    done = cli("build", cwd=tmp_path / "app")

    assert "Compiled main.py (" in done.stderr
    assert ".wasm" not in done.stderr
    assert done.stdout.startswith("app: .cannery/artifacts/app.wasm (")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["absent.py"], "Cannot read absent.py"),
        (["main.rs"], "not a .py file"),
        (["main.py", "-o", "main.py"], "cannot replace main.py"),
        (["main.py", "-o", "."], "cannot replace ."),
    ],
)
def test_misuse_of_the_command_loses_nothing(cli, write, args, message):
    main = write("main.py", "x = 1")
    assert message in cli("compile", *args, status=2).stderr
    assert main.read_text() == "x = 1"


def test_a_failed_build_leaves_the_last_module(cli, write):
    write("main.py", "def (")
    module = write("main.wasm", b"last")
    assert "main.py:1: SyntaxError" in cli("compile", "main.py", status=1).stderr
    assert module.read_bytes() == b"last"


def test_the_templates_data_survives_an_edit(cli):
    cli.env["CANNERY_PORT"] = "0"
    cli("init", "app", "--template", "python")
    cli.cwd /= "app"
    try:
        assert cli("deploy").stdout.endswith(": installed\n")
        cli("call", "app", "insert", '("a", 1)')
        assert cli("deploy").stdout.endswith(": unchanged\n")
        with (cli.cwd / "main.py").open("a") as main:
            main.write("\n@query\ndef size() -> nat64:\n    return len(store)\n")
        assert cli("deploy").stdout.endswith(": upgraded\n")
        assert cli("call", "app", "lookup", '("a")').stdout == "(opt (1 : nat64))\n"
        assert cli("call", "app", "size").stdout == "(1 : nat64)\n"
    finally:
        control.stop(cli.cwd / ".cannery" / "network")


@pytest.mark.skipif(not SCHEMA.exists(), reason="DFINITY's schema for icp.yaml is not at hand")
def test_the_templates_project_file_is_valid_for_icp(cli):
    cli("init", "app", "--template", "python")
    manifest = yaml.safe_load((cli.cwd / "app/icp.yaml").read_text())
    jsonschema.validate(manifest, json.loads(SCHEMA.read_text()))


def test_the_templates_own_tests_pass(cli):
    cli("init", "app", "--template", "python")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-W", "error"]
    env = {**os.environ, **cli.env, "PATH": os.defpath}  # as if no environment were activated
    done = subprocess.run(
        command, cwd=cli.cwd / "app", env=env, capture_output=True, text=True, check=False
    )
    assert "4 passed" in done.stdout, done.stdout + done.stderr
