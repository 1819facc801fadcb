import subprocess
import sys
from importlib.metadata import version

import pytest

from cannery_emulator.legible import printable

SLOW = {
    "cryptography",
    "fastapi",
    "filelock",
    "pydantic",
    "rattler",
    "rich",
    "uvicorn",
    "wasmtime",
    "yaml",
}


def test_version(cli):
    assert cli("--version").stdout == f"cannery {version('cannery')}\n"


@pytest.mark.parametrize(
    "args", [[], ["biuld"], ["init"], ["build", "--\x1b[2J"], ["doctor", "\x1b[2J"]]
)
def test_misuse_exits_with_2_and_shows_the_usage_on_stderr(cli, args):
    done = cli(*args, status=2)
    assert done.stdout == ""
    assert "Usage: cannery" in done.stderr
    assert "\x1b" not in done.stderr


def test_the_compiler_does_without_pydantic():
    code = "import sys, cannery.compiler, cannery.build.script; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pydantic" not in imported


def test_starting_imports_nothing_slow():
    code = "import sys, cannery.cli.app, cannery.project.root; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert SLOW.isdisjoint(imported)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("naïve\t[bold]日本[/]\n", "naïve\t[bold]日本[/]\n"),
        ("\x1b]0;title\x07", r"\x1b]0;title\x07"),
        ("over\rwritten\x9b", r"over\rwritten\x9b"),
        ("\u202egnp.exe", r"\u202egnp.exe"),
    ],
)
def test_text_stays_text_in_a_terminal(text, shown):
    assert printable(text) == shown
