import json
import re
from pathlib import Path

import pytest

from cannery import Network, UsageError
from cannery.testing import Budget, Coverage, rejects
from cannery.testing.budgets.file import Budgets
from support.wat import REPLY, canister, data, update
from testing.conftest import QUICK


def line_of(file, mark):
    lines = Path(file).read_text().splitlines()
    return next(at for at, it in enumerate(lines, 1) if it.endswith((f"// {mark}", f"# {mark}")))


def runs(coverage, file, marks):
    lines = coverage.report().files[file]
    return [lines.get(line_of(file, it)) for it in marks.split()]


def test_rust_lines_are_counted_also_in_queries_and_traps(in_project):
    with Coverage() as coverage:
        net = Network()
        collatz = net.deploy("collatz")
        assert coverage.report().covered == 0

        assert collatz.walk(6) == 8  # 6, 3, 10, 5, 16, 8, 4, 2, 1
        assert runs(coverage, "collatz.rs", "even odd after query trap") == [6, 2, 1, 0, 0]

        net.fork().canister(collatz).longest()
        with rejects("IC0502"):
            collatz.walk(0)
    collatz.walk(6)

    assert runs(coverage, "collatz.rs", "even odd after query trap") == [6, 2, 1, 1, 1]
    assert list(coverage.report().files) == ["collatz.rs"]


def test_python_lines_are_counted_in_every_kind_of_message(in_project):
    with Coverage() as coverage:
        net = Network()
        grades, collatz = net.deploy("grades"), net.deploy("collatz")
        marks = "top stub record raise trap loop resumed timer"
        assert runs(coverage, "grades.py", marks) == [1, None, 0, 0, 0, 0, 0, 0]

        for score in (60, 70, 80):
            grades.record(score)
        assert grades.total() == grades.total() == 210
        with rejects(match="too good") as caught:
            grades.record(101)
        with rejects(match="unlucky"):
            grades.record(13)
        assert grades.ask(collatz.id, 4) == 1
        grades.later()
        net.advance(61)

    assert runs(coverage, "grades.py", marks) == [1, None, 5, 1, 1, 6, 1, 1]
    assert coverage.report().missed("grades.py") == []
    assert coverage.report().missed("scale.py") == [line_of("scale.py", "fail")]
    assert "_lines" not in caught.reject.message
    assert not any("cannery " in it.text for it in net.logs(grades))


def test_measuring_a_rust_module_changes_no_count_and_no_hash(in_project):
    def walk(net):
        calls = [net.canister(collatz).walk.call(it) for it in (27, 0, 1, 97)]
        return [(it.instructions, it.cycles) for it in calls], net.state_hash()

    with Coverage() as coverage:
        net = Network()
        collatz = net.deploy("collatz")
        measured = walk(net.fork())

    assert walk(net) == measured
    assert runs(coverage, "collatz.rs", "after") == [3]


def test_a_module_that_is_imported_in_a_message_is_counted(write, tmp_path):
    write("plugins/__init__.py", "")
    write("plugins/später.py", "def answer():\n    return 7\n\ndef unused():\n    return 0\n")
    source = """
        from importlib import import_module
        import plugins
        from cannery.cdk import query

        @query
        def ask(name: str) -> int:
            return import_module(f"plugins.{name}").answer()
    """

    with Coverage(tmp_path) as coverage:
        assert Network().deploy(write("main.py", source)).ask("später") == 7

    assert coverage.report().files["plugins/später.py"] == {1: 1, 2: 1, 4: 1, 5: 0}


def test_blocks_nest_and_follow_each_other_and_ordinary_builds_come_back(in_project):
    net = Network()

    def module_of(canister):
        return net.management.canister_status({"canister_id": canister})["module_hash"]

    before = [module_of(net.deploy(it)) for it in ("grades", "collatz")]
    shipped = {it: it.read_bytes() for it in Path(".cannery/artifacts").iterdir()}
    with Coverage() as outer:
        grades, _ = net.deploy(Path("grades.py")), net.deploy("collatz")
        grades.record(60)
        with Coverage() as inner:
            grades.record(40)
        grades.record(60)
    with Coverage() as later:
        grades.record(60)

    counts = [runs(it, "scale.py", "pass fail") for it in (outer, inner, later)]
    assert counts == [[2, 1], [0, 1], [1, 0]]
    assert {it: it.read_bytes() for it in shipped} == shipped
    assert [module_of(net.deploy(it)) for it in ("grades", "collatz")] == before


def test_a_script_that_runs_cargo_gets_lines_too(in_project, write, monkeypatch):
    for name in ("Cargo.toml", "collatz.rs"):
        write(name, Path(name).read_bytes())
    manifest = """
        canisters:
          - name: scripted
            build:
              steps:
                - type: script
                  commands:
                    - cargo build --release --target wasm32-unknown-unknown
                    - cp target/wasm32-unknown-unknown/release/collatz.wasm "$ICP_WASM_OUTPUT_PATH"
    """
    monkeypatch.chdir(write("icp.yaml", manifest).parent)

    with Coverage() as coverage:
        Network().deploy("scripted", candid=in_project / "collatz.did").walk(6)

    assert runs(coverage, "collatz.rs", "even odd trap") == [6, 2, 0]


def test_forged_notes_and_hostile_paths_do_no_harm(write, tmp_path):
    odd = write("a\x1b[2J\nend_of_record.py", "1\n2\n")
    write("vendor/dep/.cargo-checksum.json", "")
    notes = [
        f"has 6 0 {odd}",
        f"ran 2 3 {odd}",
        f"ran 0 1 {odd}",
        f"ran 1 {'9' * 5000} {odd}",
        f"ran 1 1 {write('vendor/dep/lib.rs', '1')}",
        f"ran 1 1 {tmp_path}",
        f"ran 1 1 {tmp_path}/{'x' * 5000}",
        "ran 1 1 no\0file",
        "has nonsense",
    ]
    texts = [f"\0cannery {it}".encode() for it in notes] + [b"\0cannery \xff"]
    prints = (
        f"(call $debug_print (i32.const {at * 6000}) (i32.const {len(it)}))"
        for at, it in enumerate(texts)
    )
    segments = (data(at * 6000, it) for at, it in enumerate(texts))
    net = Network()

    with Coverage(tmp_path) as coverage:
        net.update(net.deploy(canister(*segments, update("tell", *prints, REPLY))), "tell")

    report, name = coverage.report(), r"a\x1b[2J\nend_of_record.py"
    assert report.lcov() == f"SF:{name}\nDA:1,0\nDA:2,3\nLF:2\nLH:1\nend_of_record\n"
    files = [{"path": "a\x1b[2J\nend_of_record.py", "lines": 2, "missed": [1]}]
    assert report.to_json() == {"lines": 2, "covered": 1, "files": files}
    assert str(report).splitlines()[1].split() == [name, "2", "1", "50%", "1"]
    with pytest.raises(UsageError, match=r"No lines of 'b\.py'"):
        report.missed("b.py")


SUITE = """
import pytest

@pytest.mark.parametrize("score", [60, 70, 80])
def test_record(net, budget, score):
    grades = net.deploy("grades")
    with budget("record"):
        assert grades.record(score) == "pass"
"""


def test_the_command_writes_lcov_and_judges_no_budget(in_project, cli):
    Path("test_grades.py").write_text(SUITE)
    options = {"cwd": in_project, "env": QUICK}

    done = cli("test", "--coverage", "--json", **options)

    found, lcov = json.loads(done.stdout), Path("lcov.info").read_text()
    assert found["budgets"] == []
    assert not Path("budgets.toml").exists()
    assert "not judged, since builds for coverage cost more: 3" in done.stderr
    files = {it["path"]: it for it in found["coverage"]["files"]}
    assert list(files) == ["collatz.rs", "grades.py", "scale.py"]
    assert len(files["collatz.rs"]["missed"]) == files["collatz.rs"]["lines"]  # never deployed
    assert f"DA:{line_of('scale.py', 'pass')},3\nDA:{line_of('scale.py', 'fail')},0\n" in lcov
    assert re.search(r"scale\.py +6 +4 +66% +4, 8\n", done.stderr)

    apart = cli("test", "-n2", "--lcov=out/apart.info", "--min-coverage=99", status=1, **options)

    assert "3 passed" in apart.stdout
    assert "Less than 99% of the lines ran" in apart.stdout
    assert Path("out/apart.info").read_text() == lcov
    assert "cannot be accepted" in cli("test", "--coverage", "--accept-budgets", status=2).stderr


@pytest.mark.parametrize("name", ["collatz", "grades"])
def test_a_canister_left_from_coverage_is_not_judged_later(in_project, name):
    net = Network()
    ordinary, budget = net.deploy("collatz"), Budget(net, Budgets(), "test")
    with budget("before"):
        ordinary.walk(6)

    with Coverage():
        net.deploy(name)
    with budget("after"):
        ordinary.walk(6)

    assert [it.name for it in budget._flows] == ["before"]
