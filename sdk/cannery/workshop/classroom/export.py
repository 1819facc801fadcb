"""A class's results."""

import csv
import io
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime

from cannery.workshop.classroom.records import Student, Work
from cannery.workshop.course import Course

Row = dict[str, str | int | None]


def rows(course: Course, students: Iterable[Student]) -> list[Row]:
    return [_row(course, it) for it in sorted(students, key=lambda it: it.name.casefold())]


def as_csv(found: list[Row]) -> str:
    """The byte-order mark has Excel read it as UTF-8."""
    text = io.StringIO()
    # Quoted, so that a program that splits at semicolons begins no cell inside a name.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(found[0] if found else ["name"])
    writer.writerows(map(_as_data, row.values()) for row in found)
    return "\ufeff" + text.getvalue()


def _row(course: Course, student: Student) -> Row:
    work = {it.name: student.work.get(it.name) or Work() for it in course.lessons}
    passed = sum(it.passed_at is not None for it in work.values())
    row: Row = {"name": student.name, "joined": _moment(student.joined_at), "passed": passed}
    for name, it in work.items():
        row[f"{name} passed"] = _moment(it.passed_at)
        row |= {f"{name} checks": it.attempts, f"{name} hints": it.hints}
    return row


def _as_data(cell: str | int | None) -> str | int | None:
    is_text = isinstance(cell, str)
    is_formula = is_text and unicodedata.normalize("NFKC", str(cell)).startswith(tuple("=+-@"))
    return f"'{cell}" if is_formula else cell


def _moment(seconds: float | None) -> str | None:
    return None if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}"
