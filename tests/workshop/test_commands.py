"""`cannery workshop`, as a student and a teacher use it."""

import json
import shutil

import pytest

from cannery import ProjectError, UsageError
from cannery.folders import create_folder
from cannery.workshop import load_course
from cannery.workshop.work import begin, find_work
from cannery_emulator import control


def test_a_student_alone(cli, tmp_path):
    assert "7  reentrancy" in cli("workshop", "list").stdout
    assert "cannery workshop begin 1" in cli("workshop", "test", status=2).stderr
    cli("workshop", "begin", "1")
    cli.cwd = folder = tmp_path / "first-canister"
    text = cli("workshop", "read").stdout
    assert "```python" in text
    assert "```rust" not in text
    assert "cannery workshop test" in cli("workshop", "check", status=2).stderr

    assert "FAIL  greet uses the name" in cli("workshop", "test", status=1).stdout
    taken = [json.loads(cli("workshop", "hint", "--json").stdout) for _ in range(3)]
    assert [(len(it["hints"]), it["left"]) for it in taken] == [(1, 1), (2, 0), (2, 0)]

    cli("workshop", "begin", "1", "--solution")
    shutil.copy(tmp_path / "first-canister-solution" / "main.py", folder)
    done = cli("workshop", "test", "--json")
    assert [it["outcome"] for it in json.loads(done.stdout)["checks"]] == ["passed", "passed"]
    assert "cannery workshop begin 2" in done.stderr
    try:
        cli("deploy")
        assert cli("call", "greeter", "greet", '("Ada")').stdout == '("Hello, Ada!")\n'
    finally:
        control.stop(folder / ".cannery" / "network")

    assert "is already in use" in cli("workshop", "begin", "1", status=2).stderr
    assert "whoami" in (folder / "main.py").read_text()


def test_the_next_lesson_keeps_the_language_and_the_course(cli, own, first, tmp_path):
    shutil.copytree(first, own / "02-mine")
    cli("workshop", "begin", "1", "--course", own, "--language", "rust")
    cli("workshop", "begin", "2", cwd=tmp_path / "first-canister" / "src")
    assert (tmp_path / "mine" / "src" / "lib.rs").is_file()


def test_a_teacher_is_told_of_an_unsound_lesson(cli, tmp_path):
    cli("workshop", "new", "my [course]")
    lesson = tmp_path / "my [course]" / "01-first-canister"
    assert cli("workshop", "check", "-l", "python", cwd=lesson).stdout.endswith("starter fails.\n")

    shutil.copy(lesson / "solution" / "main.py", lesson / "starter")
    (lesson / "solution" / "main.py").write_text("def broken(:")
    done = cli("workshop", "check", "my [course]", "-l", "python", "--json", status=1)
    starter, solution = json.loads(done.stdout)["trials"]
    assert "passes every check" in starter["problem"]
    assert "main.py" in solution["problem"]
    assert "is already in use" in cli("workshop", "new", "my [course]", status=2).stderr


@pytest.mark.parametrize("existing", ["notes.txt", "notes.txt/.hidden"])
def test_nothing_is_written_over(tmp_path, write, existing):
    kept = write(existing, "mine")
    with pytest.raises(UsageError, match="already in use"):
        create_folder(tmp_path / "notes.txt", {".hidden": b""})
    assert kept.read_text() == "mine"


@pytest.mark.parametrize("folder", [".", "new"])
def test_a_failure_leaves_no_half_of_a_folder(tmp_path, folder):
    with pytest.raises(OSError, match="File exists"):
        create_folder(tmp_path / folder, {"a/b": b"", "a/b/c": b""})
    assert not any(tmp_path.iterdir())


def test_work_follows_a_renumbered_lesson_and_says_when_it_is_lost(own, first, tmp_path):
    course = load_course(own)
    folder = begin(course, course.lesson(1), "python", tmp_path / "work").folder
    moved = first.rename(own / "05-first-canister")
    assert find_work(folder).lesson.number == 5
    moved.rename(own / "05-other")
    with pytest.raises(ProjectError, match="no longer has the lesson 'first-canister'"):
        find_work(folder)
    shutil.rmtree(own)
    with pytest.raises(ProjectError, match=r"workshop\.json:3: course: There is no course in"):
        find_work(folder)
