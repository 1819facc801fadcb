"""What CPython takes for an operating system inside a canister, and the `_ic0` module."""

import inspect
import uuid

import pytest

from cannery import Reject
from cannery.cdk import _system
from support.console import Console


@pytest.fixture
def run():
    return Console()


def test_it_is_cpython(run):
    assert run("import sys; sys.implementation.name, sys.version_info[:2]") == ("cpython", (3, 13))


def test_each_print_is_one_record_of_the_log(run):
    run(r"""
        import sys
        print("a", 1)
        print("two\nlines é \ud800", file=sys.stderr)
        print("unfinished", end="")
    """)
    assert run.log() == ["a 1", "two\nlines é \\ud800", "unfinished"]


def test_what_was_printed_before_a_trap_is_kept(run):
    with pytest.raises(Reject, match="ZeroDivisionError"):
        run("print('before', end=''); 1 / 0")
    assert run.log()[0] == "before"


def test_a_traceback_shows_the_projects_file_and_source(run):
    with pytest.raises(Reject, match=r'File "console.py", line \d+, in run\n +return repr\('):
        run("1 / 0")


def test_the_clock_is_the_networks(run):
    run.net.advance(86_400)
    before = run.net.time_ns
    read = run("import time; time.time_ns(), time.monotonic_ns()")
    assert before <= read[0] == read[1] <= run.net.time_ns


@pytest.mark.parametrize(
    "source",
    [
        "import os; os.urandom(1)",
        "import secrets; secrets.token_hex()",
        "import uuid; str(uuid.uuid4())",
        "import random; random.SystemRandom().random()",
    ],
)
def test_secure_randomness_refuses_until_it_is_seeded(run, source):
    with pytest.raises(Reject, match=r"await cannery\.cdk\.seed_randomness\(\)"):
        run(source)
    run.canister.seed()
    assert len({run(source) for _ in range(4)}) > 1


def test_randomness_does_not_repeat(run):
    run.canister.seed()
    data = run("import os; os.urandom(1000) + os.urandom(1000)")
    assert len({data[start : start + 8] for start in range(0, 2000, 8)}) == 250
    assert uuid.UUID(run("import uuid; str(uuid.uuid4())")).version == 4


def test_a_query_does_not_show_what_the_next_update_draws(run):
    run.canister.seed()
    source = "import os; os.urandom(16)"
    assert run(source, "peek") != run(source)


def test_seeding_reaches_the_random_module(run):
    first = "import random; random.seed(1); random.random()"
    expected_second = run(f"{first}; random.random()")
    run(first)
    run.canister.seed()
    assert run("import random; random.random()") != expected_second


def test_files_are_read_only(run):
    with pytest.raises(Reject, match="Read-only file system"):
        run("open('notes.txt', 'w')")
    with pytest.raises(Reject, match="FileNotFoundError"):
        run("open('/etc/passwd')")


@pytest.mark.parametrize(
    "source",
    ["f = lambda: f(); f()", "import json; json.loads('[' * 100_000)"],
    ids=["in Python", "in C"],
)
def test_runaway_recursion_is_an_exception(run, source):
    with pytest.raises(Reject, match="RecursionError"):
        run(source)


def test_garbage_with_cycles_is_collected_and_its_memory_reused(run):
    churn = """
        for _ in range(100_000):
            cycle = [bytes(300)]
            cycle.append(cycle)
        0
    """

    def memory():
        return run.net.management.canister_status({"canister_id": run.canister.id})["memory_size"]

    before = memory()
    run(churn)
    assert memory() - before < 5_000_000  # a sixth of what was made


def test_the_stubs_list_the_whole_built_in_module(run):
    stubs = {name for name, _ in inspect.getmembers(_system, inspect.isfunction)} - {"_refuse"}
    assert run("import _ic0; {name for name in vars(_ic0) if name[0] != '_'}") == stubs


def test_on_the_host_the_system_api_refuses():
    assert not _system.is_running()
    with pytest.raises(_system.NotRunning, match=r"ic0\.msg_caller"):
        _system.msg_caller()


@pytest.mark.parametrize(
    "call",
    ["stable_grow(-1)", "stable_read(2**64, 1)", "cycles_burn(2**128)", "cycles_burn(-1)"],
)
def test_a_number_out_of_range_does_not_wrap_around(run, call):
    with pytest.raises(Reject, match="OverflowError"):
        run(f"import _ic0; _ic0.{call}")


def test_the_canister_sees_what_the_network_holds(run):
    variables = [{"name": "MODE", "value": "é"}]
    settings = {"environment_variables": variables}
    run.net.management.update_settings({"canister_id": run.canister.id, "settings": settings})

    seen = run("""
        from _ic0 import *
        stable_grow(1)
        stable_write(65_530, memoryview(b"abcdef"))
        canister_self(), stable_read(65_531, 5), env_var_names(), env_var("MODE"), env_var("NONE")
    """)

    assert seen == (bytes(run.canister.id), b"bcdef", ["MODE"], "é", None)
    assert run("import _ic0; _ic0.canister_cycle_balance()", "peek") == run.net.balance(
        run.canister
    )
