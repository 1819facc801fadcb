"""Code that cannot become a canister fails its build with the file, the line and the way out."""

import pytest

from cannery import BuildError
from cannery.compiler import machine
from cannery.compiler.canister import compile_canister

MISTAKES = {
    "def f(:": "SyntaxError: .*Correct it",
    "  indented = 1": "SyntaxError: unexpected indent",
    "import ssl": "`ssl` cannot work.*http_request",
    "import socket": "`socket` cannot work.*http_request",
    "import threading": "one thread. Use `async`",
    "from multiprocessing import Pool": "one thread. Use `async`",
    "__import__('threading').Thread().start()": "one thread. Use `async`",
    "import sqlite3": "StableDict",
    "import ctypes": "has no `ctypes`",
    "import pydantic_core": r"`pydantic_core._pydantic_core` is a C extension.*pure-Python",
    "import _cffi_backend": "is a C extension.*pure-Python",
    "import absent": "no module `absent`.*pip",
    "def later(): import absent": "no module `absent`.*pip",
    "def later(): import ssl": "`ssl` cannot work",
    "from cannery import Network": "Import from `cannery.cdk`",
    "owner = cdk.caller()": r"`ic0.msg_caller` needs a running canister.*`@init`",
    "import time; start = time.time()": "The clock needs a running canister.*`@init`",
    "import datetime; datetime.datetime.now()": "The clock needs a running canister",
    "import secrets; secrets.token_hex()": "randomness needs a running canister.*`@init`",
    "1 / 0": r"raised:\n.*line 2, in <module>\n +1 / 0\n(.*\n)?ZeroDivisionError",
    "raise SystemExit": r"raised:\n(.*\n)+SystemExit",
    "bytes(2**30)": r"raised:\n(.*\n)+MemoryError",
    "import os; os.abort()": "Python stopped here",
    "cdk.query(lambda key: 1)": "has no type hint. Give it one",
}


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_in_the_main_file(write, line):
    with pytest.raises(BuildError, match=rf"^main\.py:2: .*{MISTAKES[line]}") as failure:
        compile_canister(write("main.py", f"from cannery import cdk\n{line}\n".encode()))
    assert line.strip() in str(failure.value)


@pytest.mark.parametrize("main", ["import shop.till", "def later():\n    from shop import till"])
@pytest.mark.parametrize("line", ["def f(:", "import ssl"])
def test_a_mistake_in_another_file(write, main, line):
    write("src/shop/till.py", f"a = 1\nb = 2\n{line}")
    with pytest.raises(BuildError, match=rf"^src/shop/till\.py:3: .*{MISTAKES[line]}"):
        compile_canister(write("src/main.py", main))


@pytest.mark.parametrize("source", [b"a = '\xff'", b"a = 1\0", "a = 1".encode("utf-16")])
def test_a_file_that_is_not_text(write, source):
    with pytest.raises(BuildError, match=r"^main\.py(:1)?: SyntaxError"):
        compile_canister(write("main.py", source))


def test_a_file_that_a_standard_module_hides(write):
    write("token.py", "SYMBOL = 'CAN'")
    with pytest.raises(BuildError, match=r"^main\.py:1: .*hides token\.py\. Rename"):
        compile_canister(write("main.py", "from token import SYMBOL"))


@pytest.mark.parametrize(
    "line", ["while True: pass", "import re; re.match('(a*)*b', 'a' * 99)"], ids=["Python", "C"]
)
def test_top_level_code_that_never_ends(write, monkeypatch, line):
    compile_canister(write("main.py", ""))  # starting the runtime takes more than is left below
    monkeypatch.setattr(machine, "FUEL", 500_000_000)
    with pytest.raises(BuildError, match=r"^main\.py:2: .*still running.*use a timer"):
        compile_canister(write("main.py", f"a = 1\n{line}"))
