"""`cannery workshop`: taking a course, and writing one. A class's commands are added here."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cannery.cli import attending, teaching
from cannery.cli.options import command_group
from cannery.cli.output import JsonOption, note, report, result, table
from cannery.errors import UsageError
from cannery_emulator.legible import line, printable

if TYPE_CHECKING:
    from cannery.workshop import Course, Lesson, Report
    from cannery.workshop.work import Work

app = command_group("Take a course, write one, or teach it to a class.")

_LESSON_HELP = "A lesson's number or name."
_COURSE_HELP = "A course's folder. The default is the one that you are in, or else Cannery's own."
_SOUND = "Every solution passes, and every starter fails."
_MARKS = {"passed": "ok  ", "failed": "FAIL", "error": "FAIL", "unfinished": "--  "}

CourseOption = Annotated[Path | None, typer.Option("--course", metavar="FOLDER", help=_COURSE_HELP)]
LanguageOption = Annotated[
    Literal["python", "rust"] | None, typer.Option("--language", "-l", help="Which language.")
]


@app.command("list")
def list_lessons(folder: CourseOption = None, as_json: JsonOption = False) -> None:
    """List the lessons."""
    course = _course(folder)
    lessons = [
        {"number": it.number, "name": it.name, "title": it.title, "languages": it.languages}
        for it in course.lessons
    ]
    rows = [(it.number, it.name, line(it.title), ", ".join(it.languages)) for it in course.lessons]
    text = f"{line(course.title)}\n\n{table(rows)}"
    report({"title": course.title, "lessons": lessons}, text, as_json=as_json)


@app.command()
def begin(
    which: Annotated[str, typer.Argument(metavar="LESSON", help=_LESSON_HELP)],
    target: Annotated[
        Path | None,
        typer.Argument(metavar="[FOLDER]", help="A new or empty one. The default is its name."),
    ] = None,
    language: LanguageOption = None,
    solution: Annotated[
        bool, typer.Option("--solution", help="Write the solution, not the starter.")
    ] = False,
    folder: CourseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a project in which to work on a lesson."""
    import shlex

    from cannery.workshop import work
    from cannery.workshop.layout import CODE

    current = None if folder else work.find_work(Path.cwd())
    course = _course(folder)
    lesson = course.lesson(which)
    language = language or _usual_language(lesson, current)
    # From inside one lesson, the next goes beside it.
    parent = current.folder.parent if current else Path.cwd()
    target = (target or parent / f"{lesson.name}{'-solution' * solution}").absolute()
    work.begin(course, lesson, language, target, solved=solution)
    place = os.path.relpath(target)
    begun = {"lesson": lesson.name, "language": language, "path": str(target)}
    text = f"Lesson {lesson.number}: {lesson.title}. The code is {Path(place, CODE[language])}."
    report(begun, text, as_json=as_json)
    note(f"Next: cd {shlex.quote(place)} && cannery workshop read")


@app.command()
def read(
    which: Annotated[
        str | None,
        typer.Argument(metavar="[LESSON]", help=f"{_LESSON_HELP} The default is the one begun."),
    ] = None,
    language: LanguageOption = None,
    folder: CourseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a lesson's text."""
    from cannery.files import read_text
    from cannery.workshop.seat import find_seat
    from cannery.workshop.work import find_work

    if which is None and folder:
        raise UsageError("Name the lesson of that course to read.")
    if which is None and (seat := find_seat(Path.cwd())):
        text = read_text(seat.folder / "README.md").rstrip()
        _show_markdown(
            {"lesson": seat.lesson, "language": seat.language, "text": text}, text, as_json
        )
        note(
            "\nFor the class's network, say `cannery workshop deploy` and `cannery workshop call`."
        )
        return
    current = _work() if which is None else None if folder else find_work(Path.cwd())
    lesson = current.lesson if current and which is None else _course(folder).lesson(which or "")
    language = language or _usual_language(lesson, current)
    text = lesson.text(language)
    _show_markdown({"lesson": lesson.name, "language": language, "text": text}, text, as_json)
    if which is None:
        note("\nCheck your work: cannery workshop test\nIf you are stuck: cannery workshop hint")


@app.command()
def hint(as_json: JsonOption = False) -> None:
    """Show one more hint, after those that you have had."""
    from cannery.workshop.seat import find_seat
    from cannery.workshop.work import Work

    work = find_seat(Path.cwd()) or _work()
    hints, left = work.take_hint()
    _show_markdown({"hints": hints, "left": left}, "\n\n".join(hints), as_json)
    if left:
        note(f"\nAsk again for another: {left} left.")
    elif isinstance(work, Work):
        command = f"cannery workshop begin {work.lesson.number} --solution"
        note(f"\nThere are no more hints. For the solution, in a folder of its own: {command}")


@app.command("test")
def run_checks(as_json: JsonOption = False) -> None:
    """Build your canister, and check it against the lesson."""
    from cannery.workshop.seat import Seat, find_seat

    work = find_seat(Path.cwd()) or _work()
    note(f"Building {work.canister}")
    found = work.check()
    report(found.to_json(), _checks_text(found), as_json=as_json)
    if not found.passed:
        note("If you are stuck: cannery workshop hint")
        raise typer.Exit(1)
    if isinstance(work, Seat):
        return
    if following := work.course.after(work.lesson):
        note(f"Next: cannery stop && cannery workshop begin {following.number}")
    else:
        note("That was the last lesson. Begin a project of your own with `cannery init NAME`.")


@app.command()
def new(
    target: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty one.")],
    whole: Annotated[
        bool, typer.Option("--all", help="Copy all of Cannery's lessons, not only the first.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Make a course of your own."""
    import shlex

    from cannery.workshop.authoring import create_course

    course = create_course(target.absolute(), whole=whole)
    created = {"path": str(course.folder), "lessons": [it.name for it in course.lessons]}
    copied = ", ".join(it.folder.name for it in course.lessons)
    report(created, f"Created the course {target}, with {copied}.", as_json=as_json)
    note(f"Next: cannery workshop check {shlex.quote(str(target))}")


@app.command()
def check(
    folder: Annotated[Path | None, typer.Argument(metavar="[COURSE]", help=_COURSE_HELP)] = None,
    which: Annotated[
        list[str] | None,
        typer.Option("--lesson", metavar="LESSON", help="Only this one. It can be repeated."),
    ] = None,
    language: LanguageOption = None,
    as_json: JsonOption = False,
) -> None:
    """Prove that every solution of a course passes, and every starter fails."""
    from textwrap import indent

    from cannery.workshop.proof import PARTS, try_part
    from cannery.workshop.work import find_work

    if folder is None and find_work(Path.cwd()):
        raise UsageError(
            "This checks a whole course, so name one. To check your own work on this lesson, run "
            "`cannery workshop test`."
        )
    course = _course(folder)
    lessons = [course.lesson(it) for it in which] if which else course.lessons
    pairs = [(it, each) for it in lessons for each in it.languages if language in (None, each)]
    if not pairs:
        raise UsageError(f"There is no lesson in {language} to check.")
    width, trials = max(len(it.folder.name) for it in lessons), []
    for lesson, each in pairs:
        for part in PARTS:
            trials.append(trial := try_part(course, lesson, each, part))
            checks = trial.report.checks if trial.report else ()
            score = f"passes {sum(it.passed for it in checks)} of {len(checks)}" if checks else ""
            mark = _MARKS["failed" if trial.problem else "passed"]
            row = f"{mark}  {lesson.folder.name:{width}}  {each:6}  {part:8}  {score}".rstrip()
            (note if as_json else result)(f"{row}\n{indent(trial.problem or '', ' ' * 6)}".rstrip())
    wrong = sum(bool(it.problem) for it in trials)
    verdict = f"{wrong} of {len(trials)} went wrong." if wrong else _SOUND
    proof = {"sound": not wrong, "trials": [it.to_json() for it in trials]}
    report(proof, f"\n{verdict}", as_json=as_json)
    raise typer.Exit(int(wrong > 0))


for command in (
    teaching.start,
    teaching.board,
    teaching.results,
    attending.join,
    attending.deploy,
    attending.call,
):
    app.command()(command)


def _course(folder: Path | None) -> "Course":
    from cannery.workshop.course import MANIFEST, load_course
    from cannery.workshop.work import find_work

    here = Path.cwd()
    if folder is None and (work := find_work(here)):
        return work.course
    around = next((it for it in (here, *here.parents) if (it / MANIFEST).is_file()), None)
    return load_course(folder or around)


def _work() -> "Work":
    from cannery.workshop.work import find_work

    if work := find_work(Path.cwd()):
        return work
    raise UsageError(
        "This folder is not a lesson's. Go to one, or make one with `cannery workshop begin 1`."
    )


def _usual_language(lesson: "Lesson", current: "Work | None") -> Literal["python", "rust"]:
    is_offered = current and current.language in lesson.languages
    return current.language if current and is_offered else lesson.languages[0]


def _show_markdown(data: object, text: str, as_json: bool) -> None:
    if as_json or not sys.stdout.isatty():
        report(data, text, as_json=as_json)
        return

    from rich.console import Console
    from rich.markdown import Markdown

    Console().print(Markdown(printable(text), hyperlinks=False))


def _checks_text(found: "Report") -> str:
    from textwrap import indent

    rows = [
        f"{_MARKS[it.outcome]}  {it.title}"
        + (f"\n{indent(it.explanation, ' ' * 6)}\n" if it.explanation else "")
        for it in found.checks
    ]
    passed = sum(it.passed for it in found.checks)
    return "\n".join(rows).rstrip() + f"\n\n{passed} of {len(found.checks)} checks pass."
