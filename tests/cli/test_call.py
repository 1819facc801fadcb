import inspect
import re
import signal
import subprocess

import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st

from cannery.cli import shortcut
from cannery.cli.call import call
from cannery_emulator import control
from support.tally import eventually

SLOW = {"fastapi", "filelock", "pydantic", "rich", "uvicorn", "wasmtime", "yaml"}
SEVEN = "4449444c0001780700000000000000"  # (7 : nat64)


def test_text_is_read_against_the_types_and_an_update_is_kept(shared):
    before = shared.handle().total()
    assert shared.cli("call", "tally", "add", "(5)").stdout == f"({before + 5} : nat64)\n"
    assert shared.cli("call", shared.id(), "total").stdout == f"({before + 5} : nat64)\n"


def test_a_query_is_free_unless_it_is_sent_as_an_update(shared):
    query, update = (shared.json("call", "tally", "version", *it) for it in ([], ["--update"]))
    assert (query["value"], query["candid"], query["cycles"]) == (1, "(1 : nat64)", 0)
    assert query["instructions"] > 0
    assert update["value"] == 1
    assert update["cycles"] > 0


def test_raw_is_hex_in_and_out(shared):
    assert shared.cli("call", "tally", "echo", SEVEN, "--raw").stdout == f"{SEVEN}\n"
    assert shared.cli("call", "bare", "echo", "00ff", "--raw", "--query").stdout == "00ff\n"


def test_arguments_can_come_from_stdin(shared):
    how = shared.cli._invocation(["call", "tally", "echo", "-"], None, None)
    del how["stdin"]
    assert subprocess.check_output(**how, input='("naïve")') == '("naïve")\n'


def test_without_candid_the_user_says_how(shared):
    assert "--update or --query" in shared.refuses("call", "bare", "version")
    assert shared.cli("call", "bare", "echo", "(7 : nat8)", "--query").stdout == "(7 : nat8)\n"

    (shared.root / "bare.did").write_text("service : { echo : (int8) -> (int8) query }")
    assert (
        shared.cli("call", "bare", "echo", "(7)", "--candid", "bare.did").stdout == "(7 : int8)\n"
    )


def test_a_reply_of_another_type_is_not_lost(shared):
    (shared.root / "wrong.did").write_text("service : { echo : (nat64) -> (text) query }")
    message = shared.refuses("call", "bare", "echo", "(7)", "--candid", "wrong.did", status=1)
    assert SEVEN in message


def test_private_candid_is_read_from_the_built_module(shared):
    done = shared.cli("call", "private", "whoami", "--identity", "anonymous")
    assert done.stdout == '(principal "2vxsx-fae")\n'


def test_the_management_canister(shared):
    argument = f'(record {{ canister_id = principal "{shared.id()}" }})'
    status = shared.json("call", "aaaaa-aa", "canister_status", argument)["value"]
    assert status["status"] == {"running": None}


def test_a_reject_exits_with_1(shared):
    assert re.match(r"IC0503: .*no thanks", shared.refuses("call", "tally", "fail", status=1))
    reject = shared.json("call", "tally", "refuse", status=1)["reject"]
    assert reject == {"code": 4, "error_code": "IC0406", "message": "no thanks"}
    assert "IC0536" in shared.refuses("call", "tally", "add", "(1)", "--query", status=1)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["taly", "total"], "Did you mean 'tally'?"),
        (["tally", "totl"], "Did you mean 'total'?"),
        (["tally", "add", '("one")'], 'The arguments of add: argument 1: "one" is not a nat64'),
        (["tally", "add", "(-1)"], "argument 1: -1 is not a nat64"),
        (["tally", "add", f"({2**64})"], f"argument 1: {2**64} is not a nat64"),
        (["tally", "add"], "it takes (nat64), but 0 arguments were given"),
        (["tally", "add", "(1"], "line 1, column"),
        (["tally", "add", "xyz", "--raw"], "hex"),
        (["tally", "add", "--update", "--query"], "not both"),
        (["tally", "echo", '("\udcff")'], "is not UTF-8"),
        (["tally", "total", "--identity", "defalt"], "Did you mean 'default'?"),
        (["ryjl3-tyaaa-aaaaa-aaaba-cai", "total"], "does not exist"),
    ],
)
def test_misuse_is_named(shared, args, message):
    assert message in shared.refuses("call", *args)


def test_a_slip_starts_no_network_and_a_good_call_does(project):
    assert "Run `cannery deploy tally`" in project.refuses("call", "tally", "total")
    assert not project.network.exists()
    project.cli("deploy")
    control.stop(project.network)

    for args in (["taly", "total"], ["tally", "totl"], ["tally", "add", "(true)"]):
        project.refuses("call", *args)
        assert control.find(project.network) is None

    assert project.cli("call", "tally", "total").stdout == "(0 : nat64)\n"


def test_an_endless_loop_ends_at_the_instruction_limit(deployed):
    message = deployed.refuses("call", "tally", "churn", status=1)
    assert "IC0522" in message
    assert "40000000000 instructions" in message


def test_ctrl_c_ends_a_call_while_it_runs(deployed):
    def height():
        return control.status(deployed.network)["subnets"][0]["height"]

    before = height()
    with deployed.cli.spawn("call", "tally", "spin") as calling:
        eventually(lambda: height() >= before + 4)  # only a long message makes so many rounds
        calling.send_signal(signal.SIGINT)
        out, err = calling.communicate(timeout=60)
    assert (calling.returncode, out) == (130, "")
    assert "Traceback" not in err
    assert deployed.handle().total() == 0


def test_a_call_imports_nothing_slow(shared):
    done = shared.cli("call", "tally", "total", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert SLOW.isdisjoint(imported)


WORDS = ["a", "(1)", "x=y", "", "-", "--", "-h", "--raw", "--json", "--query", "--raw=1", "--que"]
WORDS += ["--identity", "--identity=b", "--identity=", "--candid", "--candid=c=d"]


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(
    st.lists(st.sampled_from(WORDS), max_size=3).flatmap(lambda it: st.permutations([*it, *"km"]))
)
def test_the_shortcut_reads_a_line_as_typer_does_or_not_at_all(line):
    if (quick := shortcut.read(call, line)) is None:
        return
    alone = typer.Typer(add_completion=False)
    alone.command()(call)
    arguments = inspect.signature(call).bind(**quick)
    arguments.apply_defaults()
    assert arguments.arguments == typer.main.get_command(alone).make_context("call", line).params
