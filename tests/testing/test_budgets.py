"""Real runs of pytest on flows whose cost a test can turn up and down."""

import json
import re
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from cannery import Network, ProjectError, UsageError
from cannery.testing import Budget, rejects
from cannery.testing.budgets import file
from cannery.testing.budgets.file import Budgets, Cost
from cannery.testing.budgets.verdicts import Flow
from testing.canisters import COUNTER, FLAWED

ACCEPT = "--cannery-accept-budgets"
GOOD = """\
version = 1
tolerance_percent = 0.5

[tests."test_a.py::test_add"]
add = { instructions = 1_000, cycles = 5_000_000 }
"""


def source(**tests):
    """Each test is given as its flows, and how many calls each of those makes."""
    lines = ["import pytest"]
    for test, flows in tests.items():
        lines += [f"def {test}(canisters, budget):", "    pass"]
        for name, calls in flows.items():
            lines += [f"    with budget({name!r}):", *["        canisters.counter.add(1)"] * calls]
    return "\n".join(lines) + "\n"


@pytest.fixture
def recorded(tmp_path):
    def recorded():
        tests = tomllib.loads((tmp_path / "budgets.toml").read_text())["tests"]
        return {f"{test} {name}": it for test, flows in tests.items() for name, it in flows.items()}

    return recorded


@pytest.fixture
def alone():
    net = Network()
    return net, Budget(net, Budgets(), "test")


def test_a_flow_is_new_then_kept_then_over_then_under(project, write, cli, recorded, tmp_path):
    write("tests/test_a.py", source(test_add={"add": 2, "other": 1}))
    assert "'add' has no budget yet" in cli("test", status=1).stdout
    assert not (tmp_path / "budgets.toml").exists()

    assert "Recorded in budgets.toml" in cli("test", "--accept-budgets").stdout
    accepted = recorded()
    assert "Flows: 2 within." in cli("test", "-q").stdout

    write("tests/test_a.py", source(test_add={"add": 3, "other": 1}))
    done = cli("test", "--json", status=1)
    over, within = json.loads(done.stdout)["budgets"]
    assert (over["verdict"], within["verdict"]) == ("over", "within")
    assert over["budget"] == accepted["tests/test_a.py::test_add add"]
    old, new = over["budget"]["instructions"], over["cost"]["instructions"]
    assert "'add' is over its budget by more than 2%." in done.stderr
    assert re.search(rf"add +instructions +{old:,} +{new:,} +\+50\.00% +over", done.stderr)

    write("tests/test_a.py", source(test_add={"add": 1, "other": 1}))
    assert re.search(r"-50\.00% +under +tests/test_a.py::test_add", cli("test").stdout)
    assert recorded() == accepted


def test_partial_runs_keep_what_they_did_not_see(project, write, run_pytest, recorded, tmp_path):
    tests = {it: {"one": 1} for it in ("test_left_out", "test_skips", "test_fails", "test_goes")}
    write("test_a.py", source(test_shrinks={"one": 1, "two": 1}, **tests))
    for name in ("deleted", "broken", "unvisited"):
        write(f"test_{name}.py", source(test_it={"one": 1}))
    run_pytest(ACCEPT)
    before = recorded()

    (tmp_path / "test_deleted.py").unlink()
    write("test_broken.py", "import no_such_module")
    changed = source(test_shrinks={"one": 2}, test_left_out={}, test_fails={"one": 9})
    write("test_a.py", changed + "    assert False\ndef test_skips(budget): pytest.skip()")
    picked = run_pytest("test_a.py::test_shrinks", status=1)
    assert "Flows: 2 gone, 1 over." in picked
    assert recorded() == before

    write("conftest.py", "def pytest_itemcollected(): raise KeyboardInterrupt")
    run_pytest(ACCEPT, status=2)
    assert recorded() == before
    (tmp_path / "conftest.py").unlink()

    part = "test_a.py", "test_broken.py", "--continue-on-collection-errors", "-k", "not left_out"
    run_pytest(ACCEPT, *part, status=1)

    after = recorded()
    assert before.keys() - after.keys() == {
        "test_a.py::test_goes one",
        "test_a.py::test_shrinks two",
        "test_deleted.py::test_it one",
    }
    assert [it for it in after if after[it] != before[it]] == ["test_a.py::test_shrinks one"]


def test_workers_and_separate_runs_write_the_same_file(project, write, run_pytest, tmp_path):
    for name in "abc":
        write(f"test_{name}.py", source(test_one={"x": 1}, test_two={"y": 2, "x": 1}))
    budgets, settings = tmp_path / "budgets.toml", "version = 1\ntolerance_percent = 0\n"

    budgets.write_text(settings)
    assert "Flows: 9 new." in run_pytest(ACCEPT, "-n2")
    by_workers = budgets.read_text()
    budgets.write_text(settings)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda it: run_pytest(ACCEPT, f"test_{it}.py"), "abc"))

    assert budgets.read_text() == by_workers
    assert settings in by_workers
    assert by_workers.count("instructions") == 9


def test_a_damaged_file_is_named_and_left_alone(project, write, run_pytest):
    write("test_a.py", source(test_add={"add": 1}))
    damaged = GOOD.replace("add = ", "<<<<<<< HEAD\nadd = ")
    path = write("budgets.toml", damaged)

    assert "budgets.toml:5: A merge is unfinished" in run_pytest(ACCEPT, status=1)
    assert path.read_text() == damaged


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (GOOD, "", "must begin with `version = 1`"),
        ("version = 1", "version = true", "must begin with `version = 1`"),
        ("version = 1", "version = 2", "from a newer Cannery"),
        ("tolerance_percent", "tolerance", "'tolerance' is none of"),
        ("0.5", '"5%"', "a number from 0, not '5%'"),
        ("0.5", "nan", "a number from 0, not nan"),
        ("0.5", "0,5", "line 2"),
        ("1_000", "1,000", "line 5"),
        ("1_000", "1.000", "'add' of 'test_a.py::test_add' has 1.0 instructions"),
        ("1_000", "-1", "has -1 instructions"),
        ("cycles", "cylces", "has `instructions` and `cycles`, not"),
        ("{ instructions = 1_000, cycles = 5_000_000 }", "7", "is a table, not 7"),
        ("5_000_000 }\n", "5_0", "Unclosed"),
    ],
)
def test_a_slip_of_the_hand_is_explained(write, old, new, cause):
    with pytest.raises(ProjectError, match=re.escape(cause)):
        file.read(write("budgets.toml", GOOD.replace(old, new)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(write, encoding):
    path = write("budgets.toml", GOOD.replace("\n", "\r\n").encode(encoding))
    assert file.read(path) == Budgets(0.5, {"test_a.py::test_add": {"add": Cost(1000, 5_000_000)}})


def test_any_name_comes_back_from_one_line_of_the_file(write):
    names = [
        "a.b",
        'say "hi"\\',
        "two\nlines",
        "\x1b[2J\x7f\x85\u2028\u202e",
        "naïve 😀",
        "version",
    ]
    budgets = Budgets(1e-7, {"t.py::t[a-\\n]": {it: Cost(0, 2**100) for it in names}})

    assert file.read(write("budgets.toml", budgets.text().encode())) == budgets
    assert [it.isprintable() for it in budgets.text().splitlines() if "cycles" in it] == [True] * 6


@pytest.mark.parametrize(
    ("instructions", "cycles", "verdict"),
    [(1003, 0, "within"), (1004, 0, "over"), (997, 0, "within"), (996, 0, "under"), (1, 1, "over")],
)
def test_the_tolerance_is_exact_and_holds_for_both_figures(instructions, cycles, verdict):
    assert Flow("test", "flow", Cost(1000, 0), Cost(instructions, cycles), 0.3).verdict == verdict


def test_a_flow_costs_what_its_calls_and_queries_do(alone):
    net, budget = alone
    counter = net.deploy(COUNTER, 0)
    fork = net.fork()

    with budget("all"):
        calls = [counter.add.call(1), counter.fail.call()]
        with budget("part"), net.rollback():
            calls.append(counter.get.call())
    with budget("elsewhere", net=fork):
        apart = fork.canister(counter).add.call(1)
    with rejects("IC0503"), budget("raises"):
        counter.fail()

    assert {it.name: it.cost for it in budget._flows} == {
        "all": (sum(it.instructions for it in calls), sum(it.cycles for it in calls)),
        "part": (calls[2].instructions, 0),
        "elsewhere": (apart.instructions, apart.cycles),
        "raises": (calls[1].instructions, calls[1].cycles),
    }


def test_a_flow_of_timers_costs_what_their_canister_paid_less_rent(alone):
    net, budget = alone
    flawed = net.deploy(FLAWED)
    idle = net.fork()
    flawed.schedule()
    before = net.balance(flawed), idle.balance(flawed)

    with budget("timer"):
        net.advance(2)
    idle.advance(2)

    paid, rent = before[0] - net.balance(flawed), before[1] - idle.balance(flawed)
    assert budget._flows[0].cost.cycles == pytest.approx(paid - rent, abs=10)
    assert budget._flows[0].cost.instructions > 0


def test_a_flow_that_could_not_fail_or_cannot_be_measured_is_refused(alone):
    net, budget = alone
    counter = net.deploy(COUNTER, 0)

    for arguments, options, body, cause in [
        (["empty"], {}, net.tick, "Nothing ran"),
        (["empty"], {}, counter.get, "has a flow called 'empty' already"),
        (["open"], {}, lambda: counter.add.submit(1), "still in flight"),
        ([7], {}, counter.get, "name is text, not 7"),
        (["a"], {"tolerance_percent": -1}, counter.get, "number from 0, not -1"),
        (["a"], {"net": counter}, counter.get, "needs a `Network`"),
    ]:
        with pytest.raises(UsageError, match=cause), budget(*arguments, **options):
            body()
    assert budget._flows == []
