"""Reads a class list, however a spreadsheet saved it."""

import codecs
import csv
import io
from collections.abc import Iterator
from pathlib import Path

from cannery.errors import ProjectError, UsageError
from cannery.files import read_bytes, shown
from cannery.workshop.classroom import names

Row = tuple[int, list[str]]
"""A line's number, and its cells."""

_DELIMITERS = "\t", ";", ","
_NO_DELIMITER = "\x1f"
_WHOLE = "name", "names", "full name", "student", "students", "student name"
_FIRST = "first name", "firstname", "given name", "forename"
_LAST = "last name", "lastname", "family name", "surname"


def read_roster(file: Path) -> list[str]:
    found: dict[str, tuple[int, str]] = {}
    try:
        for line, written in _entries(_decode(file), file):
            try:
                name = names.tidy(written)
            except UsageError as error:
                raise ProjectError(f"{shown(file)}:{line}: {error}") from None
            if (earlier := found.setdefault(names.key(name), (line, name))[0]) != line:
                raise ProjectError(
                    f"{shown(file)}:{line}: {name!r} is on line {earlier} too. If they are two "
                    "people, add an initial or a number to one."
                )
    except csv.Error as error:
        raise ProjectError(f"{shown(file)} is not CSV: {error}.") from None
    if not found:
        raise ProjectError(f"{shown(file)} has no names.")
    return [name for _, name in found.values()]


def _decode(file: Path) -> str:
    data = read_bytes(file)
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise ProjectError(f"{shown(file)} is a workbook. Save it as CSV.")
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # The last is Excel's "CSV" on Windows, in Western Europe and the Americas.
    for encoding in ("utf-16",) if is_utf16 else ("utf-8-sig", "cp1252"):
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    raise ProjectError(f"{shown(file)} is in an unknown encoding. Save it as CSV in UTF-8.")


def _entries(text: str, file: Path) -> Iterator[tuple[int, str]]:
    # Under a heading that stands alone, a comma is a part of the name.
    for delimiter in (_NO_DELIMITER, *_DELIMITERS):
        rows = _rows(text, delimiter)
        for place, (_, cells) in enumerate(rows):
            if columns := _name_columns(cells):
                for line, row in rows[place + 1 :]:
                    if name := " ".join(row[it] for it in columns if it < len(row)).strip():
                        yield line, name
                return

    rows = _rows(text, next((it for it in _DELIMITERS if it in text), _NO_DELIMITER))
    rows = [it for it in rows if not it[1][0].startswith("#")]
    if len(rows) > 2 and rows[1][0] > rows[0][0] + 1 and rows[2][0] == rows[1][0] + 1:
        del rows[0]  # a title, set off from the list
    for line, cells in rows:
        name, *others = filter(None, cells)
        if others:
            raise ProjectError(
                f"{shown(file)}:{line}: There are several columns. Head one `name`, or two "
                "`first name` and `last name`."
            )
        yield line, name


def _rows(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter)
    rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [it for it in rows if "".join(it[1]).strip(";, ") and not it[1][0].startswith("sep=")]


def _name_columns(cells: list[str]) -> list[int]:
    headings = [" ".join(it.casefold().replace("_", " ").rstrip(":").split()) for it in cells]

    def column(choices: tuple[str, ...]) -> list[int]:
        return [place for place, it in enumerate(headings) if it in choices][:1]

    if (first := column(_FIRST)) and (last := column(_LAST) or column(("name",))):
        return first + last
    return column(_WHOLE)
