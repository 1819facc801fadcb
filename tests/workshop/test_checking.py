"""Checking a module, whatever it or the checks do."""

import os

import pytest

from cannery import CanneryError, ProjectError
from cannery.workshop import check_module, load_course
from cannery_emulator._native import assemble_wat

MODULE = assemble_wat(
    r"""
    (module
      (import "ic0" "trap" (func $trap (param i32 i32)))
      (memory 1)
      (data (i32.const 0) "\1b[2Jboom")
      (func (export "canister_update crash") (call $trap (i32.const 0) (i32.const 8)))
      (func (export "canister_update spin") (loop (br 0))))
    """,
    "module.wat",
)


@pytest.fixture
def check(own, first, write):
    def check(checks, module=MODULE, **options):
        write(first / "checks.py", checks)
        return check_module(load_course(own).lessons[0], module, **options)

    return check


def test_every_way_of_ending_is_explained(check, own, write, monkeypatch):
    # Neither the teacher's settings for pytest nor the student's have a say.
    write(own / "pytest.ini", "[pytest]\naddopts = -x")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k nothing")
    before = set(own.rglob("*"))
    report = check(f"""
        import os, pytest

        @pytest.mark.parametrize("round", [1, 2])
        def test_fresh_network(net, round):
            assert net.height == 0 and os.getpid() != {os.getpid()}
            net.tick()

        def test_message():
            '''A title

            And more.'''
            assert 1 == 2, "One.\\n  Two."

        def test_bare():
            found = 3
            assert found == 4

        def test_trap(net, canister):
            net.update(canister, "crash")

        def test_no_candid(canister):
            canister.greet()

        def test_slip():
            return len(5)

        def test_fixture(canistr): ...

        def test_skip():
            pytest.skip("later")

        def test_exit():
            os._exit(7)

        def test_after(): ...
    """)
    expected = [
        ("Fresh network [1]", "passed", ""),
        ("Fresh network [2]", "passed", ""),
        ("A title", "failed", "One.\n  Two."),
        ("Bare", "failed", "assert 3 == 4"),
        ("Trap", "failed", r"\x1b[2Jboom"),
        ("No candid", "failed", "There is no Candid"),
        ("Slip", "error", "checks.py:25: return len(5)"),
        ("Fixture", "error", "a fixture 'canistr'"),
        ("Skip", "unfinished", "skipped: later"),
        ("Exit", "unfinished", "exited with status 7"),
        ("After", "unfinished", "not reached"),
    ]
    for found, (title, outcome, words) in zip(report.checks, expected, strict=True):
        assert (found.title, found.outcome) == (title, outcome), found
        assert words in found.explanation
    assert report.checks[2].explanation == "One.\n  Two."
    assert not report.passed
    assert set(own.rglob("*")) == before


def test_an_endless_loop_is_stopped_at_the_cap_and_earlier_verdicts_stay(check):
    checks = """
        from cannery.testing import rejects

        def test_quick(): ...

        def test_endless(net, canister):
            while True:
                with rejects():
                    net.update(canister, "spin")
    """
    for seconds in (4, 16, 64):  # a loaded machine may need longer to get as far as the loop
        try:
            quick, endless = check(checks, seconds=seconds).checks
        except CanneryError:
            continue
        if quick.passed:
            break
    assert (quick.outcome, endless.outcome) == ("passed", "unfinished")
    assert f"stopped after {seconds} seconds" in endless.explanation


@pytest.mark.parametrize("module", [b"import os", b"\0asm\1\0\0\0\xff"])
def test_what_is_no_module_fails_and_raises_nothing(check, module):
    (result,) = check("def test_it(canister): ...", module).checks
    assert result.outcome == "failed"
    assert result.explanation.startswith("Your canister could not be installed.")
    assert "cannery-checks-" not in result.explanation


@pytest.mark.parametrize(
    ("checks", "message"),
    [
        ("def test_it(:", "(?s)cannot be loaded.*SyntaxError"),
        ("def helper(): ...", "has no checks"),
    ],
)
def test_broken_checks_are_the_lessons_fault(check, checks, message):
    with pytest.raises(ProjectError, match=message):
        check(checks)
