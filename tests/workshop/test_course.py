"""The course that is shipped."""

import tomllib
from pathlib import Path

import pytest

from cannery.workshop import check_module, load_course
from cannery.workshop.proof import PARTS, build_code, try_part

COURSE = load_course()
ROOT = Path(__file__).parents[2]

# What each starter's failures must tell a student, in either language.
TOLD = {
    "first-canister": "It should reply 'Hello, Ada!'",
    "queries-and-updates": "○ query",
    "upgrades": "after an upgrade it holds []",
    "cycles": "It accepted 0 and paid",
    "timers": "a month costs",
    "calls": "buy never called the warehouse",
    "reentrancy": "the ledger has paid out 200",
    "consensus-and-subnets": 'catalog.price("bread")',
}


@pytest.mark.parametrize("language", ["python", "rust"])
@pytest.mark.parametrize("lesson", COURSE.lessons, ids=lambda it: it.name)
def test_the_solution_passes_and_the_starter_is_told_why_not(
    lesson, language, cargo_env, monkeypatch
):
    monkeypatch.setenv("CARGO_TARGET_DIR", cargo_env["CARGO_TARGET_DIR"])
    starter, solution = (try_part(COURSE, lesson, language, part) for part in PARTS)
    assert (starter.problem, solution.problem) == (None, None)
    assert solution.report.passed
    told = "\n".join(it.explanation for it in starter.report.checks)
    assert TOLD[lesson.name] in told
    assert "assert " not in told
    assert "replay=" not in told
    assert len(lesson.hints(language)) >= 2


@pytest.mark.parametrize(
    ("name", "right", "wrong", "failing"),
    [
        ("cycles", "accept_cycles(PRICE)", "accept_cycles()", "test_change"),
        ("timers", "@post_upgrade\n", "", "test_upgrade"),
        ("calls", ", timeout=10", "", "test_silence"),
        ("reentrancy", "        coins += amount\n", "", "test_failed_payment"),
    ],
)
def test_a_near_miss_fails_the_one_check_that_is_about_it(name, right, wrong, failing):
    lesson = COURSE.lesson(name)
    code = lesson.solution("python").replace(right, wrong)
    report = check_module(lesson, build_code(COURSE, lesson, "python", code))
    assert {it.name: it.outcome for it in report.checks if not it.passed} == {failing: "failed"}


def test_it_locks_the_versions_that_the_rust_template_does():
    def locked(folder):
        packages = tomllib.loads((ROOT / folder / "Cargo.lock").read_text())["package"]
        return {(it["name"], it["version"]) for it in packages if "source" in it}

    assert locked("templates/rust") <= locked("course/rust")
