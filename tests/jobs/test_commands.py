import json
import os
import pty
import subprocess
import sys

import pytest

from cannery import flow
from support.procedures import ADD, FIRST, SIZE, SPIN
from support.scribe import SCRIBE
from support.wat import words


@pytest.fixture
def job(cli, write):
    for name, module in {"add": ADD, "first": FIRST, "size": SIZE, "spin": SPIN}.items():
        write(f"{name}.wasm", module.read())
    return lambda *line, **options: cli("job", "run", *line, **options)


def test_a_job_is_remembered_until_it_is_collected(job, cli):
    first = job("add.wasm", 2, 3)
    assert first.stdout == "5\n"
    bill, work = first.stderr.splitlines()
    assert bill.endswith("in 1 invocation.")
    assert work.startswith("Ran 1 ")

    again = json.loads(job("add.wasm", 2, 3, "--json").stdout)
    assert (again["value"], again["ran"]) == ("0500000000000000", 0)
    assert f"{again['bill']['instructions']:,} instructions" in bill
    assert "Ran 1 " in job("add.wasm", 2, 3, "--fresh").stderr

    assert json.loads(cli("cache", "--json").stdout)["jobs"]["results"] == 1
    assert cli("cache", "gc").stdout.startswith("Freed 0 bytes")
    assert json.loads(cli("cache", "gc", "--keep", "0", "--json").stdout)["jobs"]["bytes"] == 0
    assert "Ran 1 " in job("add.wasm", 2, 3).stderr


def test_arguments_and_results(job, write, tmp_path):
    write("notes.txt", b"two\nlines")
    stored = flow.Runtime().put([b"a", [7]]).handle
    for argument, printed in {
        "héllo": "héllo",
        "text:12": "12",
        "hex:1b5b324a": "0x1b5b324a",
        "file:notes.txt": "two\nlines",
        "chunks:notes.txt": "['two\\nlines']",
        f"handle:{stored}": "['a', [7]]",
    }.items():
        assert job("first.wasm", argument).stdout == f"{printed}\n"

    assert job("first.wasm", "procedure:add.wasm", "-o", "copy.wasm").stdout == ""
    assert (tmp_path / "copy.wasm").read_bytes() == ADD.read()


def test_the_handle_of_a_result_can_be_an_argument(job, write):
    write("notes.txt", "long enough not to fit in its handle")
    handle = json.loads(job("first.wasm", "chunks:notes.txt", "--json").stdout)["handle"]
    assert job("first.wasm", f"handle:{handle}").stdout.startswith("['long enough")


def test_output_goes_through_a_link(job, write, tmp_path):
    (tmp_path / "link").symlink_to(target := write("target", "old"))
    job("first.wasm", "new", "-o", "link")
    assert target.read_text() == "new"


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        (["none.wasm"], 2, "Cannot read none.wasm"),
        (["."], 1, "Cannot read Cargo.toml"),
        (["add.wasm", "flie:x"], 2, "Did you mean 'file'?"),
        (["add.wasm", "hex:abc"], 2, "not pairs of hex digits"),
        (["add.wasm", "9" * 20], 2, "from 0 to 2**64 - 1"),
        (["add.wasm", "1" + "0" * 20], 2, "from 0 to 2**64 - 1"),
        (["add.wasm", "checkpoint:now//heap"], 2, "A canister's name must follow"),
        (["add.wasm", "--memory", "lots"], 2, "'lots' is not a size"),
        (["add.wasm", "-o", "."], 2, "Name a file"),
        (["spin.wasm", "1000", "--instructions", "99"], 1, "99 instructions.\n  in spin(1000)"),
    ],
)
def test_bad_input(job, line, status, message):
    assert message in job(*line, status=status).stderr


def test_a_terminal_gets_a_progress_bar(job, tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "cannery", "job", "run", "spin.wasm", "500000000"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=theirs,
        stdout=subprocess.PIPE,
        env={**os.environ, "TERM": "xterm"},
    ) as process:
        os.close(theirs)
        shown = b""
        while b"Bill" not in shown:
            shown += os.read(ours, 4096)
        assert process.stdout.read() == b"500000000\n"
    os.close(ours)
    assert b"Invocations" in shown
    assert b"0/1" in shown


def test_a_memory_of_a_saved_checkpoint(job, cli, write, tmp_path):
    write("scribe.wasm", SCRIBE)
    write(
        "icp.yaml",
        "canisters: [{name: scribe, build: {steps: [{type: pre-built, path: scribe.wasm}]}}]",
    )
    cli.env["CANNERY_PORT"] = "0"
    try:
        cli("deploy")
        for method, argument in (("grow", words(17)), ("put", words(1 << 20) + b"kept")):
            cli("call", "scribe", method, "--update", "--raw", argument.hex())
        cli("checkpoint", "save", "now")
    finally:
        cli("stop")

    assert job("size.wasm", "checkpoint:now").stdout == "1\n"
    job("first.wasm", "checkpoint:now/scribe/stable", "-o", "stable.bin")
    assert (tmp_path / "stable.bin").read_bytes() == bytes(1 << 20) + b"kept".ljust(65536, b"\0")
    for wrong, advice in (("now/scrbe", "'scribe'"), ("now/scribe/stabel", "'stable'")):
        assert f"Did you mean {advice}" in job("size.wasm", f"checkpoint:{wrong}", status=2).stderr


def test_the_template(cli, cargo_env, tmp_path):
    cli.env |= cargo_env
    advice = cli("init", "lines", "--template", "job").stderr.partition("&& cannery ")[2]
    root = tmp_path / "lines"
    lines = (root / "README.md").read_text().count("\n")
    assert cli(*advice.split(), cwd=root).stdout == f"{lines}\n"

    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(
        command, cwd=root, env=os.environ | cargo_env, capture_output=True, check=False
    )
    assert b"2 passed" in done.stdout
