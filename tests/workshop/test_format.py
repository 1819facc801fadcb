"""Reading a course's folder."""

import shutil

import pytest

from cannery import ProjectError, UsageError
from cannery.workshop import load_course

LESSON = "01-first-canister"


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("course.yaml", None, "There is no course.yaml"),
        ("course.yaml", "title: A", "course.yaml:1: version: This field is required"),
        ("course.yaml", "version: 2\nnovel: x", "course.yaml:1: version: .* 1, not '2'"),
        ("course.yaml", "- a", "Expected `key: value` pairs"),
        ("rust/Cargo.toml", None, "Cannot read .*Cargo.toml"),
        ("rust/Cargo.toml", "[package]", "Cargo.toml: Write `name ="),
        ("2 Timers/lesson.md", "# A", "2 Timers: A lesson's folder has a number"),
        ("timers/lesson.yaml", "version: 1", "timers: A lesson's folder has a number"),
        (f"{LESSON}/lesson.yaml", None, "Cannot read .*lesson.yaml"),
        (f"{LESSON}/lesson.yaml", "version: 9\ncanister: a", "reads version 1, not '9'"),
        (f"{LESSON}/lesson.yaml", "version: 1\ncanistr: a", ":2: .*Did you mean 'canister'"),
        (f"{LESSON}/lesson.yaml", "version: 1\ncanister: ../a", ":2: canister: Expected letters"),
        (f"{LESSON}/lesson.yaml", "version: 1\ncanister: a\nseconds: 0", ":3: seconds"),
        (f"{LESSON}/lesson.md", "", "lesson.md:1: Begin with a title"),
        (f"{LESSON}/lesson.md", b"# Caf\xe9", "lesson.md:1: This is not UTF-8"),
        (f"{LESSON}/hints.md", "Look.\n\n## Two", "hints.md:1: Begin each hint with a heading"),
        (f"{LESSON}/checks.py", None, "Cannot read .*checks.py"),
        (f"{LESSON}/solution/lib.rs", None, "Cannot read .*solution/lib.rs"),
        (f"{LESSON}/starter/main.py", None, "Cannot read .*starter/main.py"),
        (f"{LESSON}/starter/helper.py", "", "helper.py: Only main.py and lib.rs"),
        (f"{LESSON}/given/icp.yaml", "", "icp.yaml: The student's project has its own"),
        (f"{LESSON}/given/greeter.py", "", "not the student's 'greeter'"),
        (f"{LESSON}/given/a;b.py", "", "a;b.py: A given canister is named after its file"),
    ],
)
def test_a_malformed_course_is_refused_with_the_place(own, write, path, content, message):
    if content is None:
        (own / path).unlink()
    else:
        write(own / path, content)
    with pytest.raises(ProjectError, match=message):
        load_course(own)


@pytest.mark.parametrize("twin", ["1-other", "02-first-canister"])
def test_lessons_share_no_number_and_no_name(own, first, twin):
    shutil.copytree(first, own / twin)
    with pytest.raises(ProjectError, match="a number and a name of its own"):
        load_course(own)


def test_lessons_are_in_the_order_of_their_numbers_and_found_in_any_way(own, first):
    for name in ("10-last", "9-middle"):
        shutil.copytree(first, own / name)
    course = load_course(own)
    assert [it.name for it in course.lessons] == ["first-canister", "middle", "last"]
    assert {course.lesson(it).number for it in (9, "09", "middle", "9-middle")} == {9}
    with pytest.raises(UsageError, match="Did you mean 'middle'"):
        course.lesson("midle")


def test_one_language_and_no_hints_will_do(own, first):
    shutil.rmtree(own / "rust")
    for path in ("starter/lib.rs", "solution/lib.rs", "hints.md"):
        (first / path).unlink()
    (lesson,) = load_course(own).lessons
    assert (lesson.languages, lesson.hints("python")) == (["python"], [])
    with pytest.raises(UsageError, match="is in python, not 'rust'"):
        lesson.starter("rust")


def test_each_language_sees_its_own_examples_however_the_file_was_saved(own, first):
    text = (
        "## One\n\n```python\n## no heading\n```\n\n```rust\nlet\n```\n\n## Two\n\n```sh\nls\n```"
    )
    (first / "hints.md").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    (lesson,) = load_course(own).lessons
    shared = "## Two\n\n```sh\nls\n```"
    assert lesson.hints("python") == ["## One\n\n```python\n## no heading\n```", shared]
    assert lesson.hints("rust") == ["## One\n\n```rust\nlet\n```", shared]
