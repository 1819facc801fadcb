"""A class's folder: its settings and its students, as JSON in SQLite."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import ValidationError

from cannery.errors import ProjectError, UsageError
from cannery.files import shown
from cannery.folders import check_vacant
from cannery.workshop.classroom.records import Settings, Student

FILE = "class.sqlite"
VERSION = 1

_SCHEMA = f"""
    BEGIN;
    CREATE TABLE settings (id INTEGER PRIMARY KEY CHECK (id = 0), document TEXT NOT NULL);
    CREATE TABLE students (id TEXT PRIMARY KEY, document TEXT NOT NULL);
    PRAGMA user_version = {VERSION};
    COMMIT;
"""


class Store:
    """It is all in memory. Whoever changes a record saves it."""

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder = folder
        self._database = database
        [(version,)] = database.execute("PRAGMA user_version")
        if version > VERSION:
            raise ProjectError(
                f"{shown(folder / FILE)} is of version {version}, and this Cannery reads {VERSION}."
            )
        # A write then outlives a crash of the server, and does not wait for the disk.
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        if version == 0:
            database.executescript(_SCHEMA)
        stored = database.execute("SELECT document FROM settings").fetchone()
        self.settings = Settings.model_validate_json(stored[0]) if stored else Settings()
        rows = database.execute("SELECT document FROM students")
        self.students = {it.id: it for it in (Student.model_validate_json(row) for (row,) in rows)}

    def save_settings(self) -> None:
        document = self.settings.model_dump_json()
        self._database.execute("REPLACE INTO settings VALUES (0, ?)", [document])

    def add(self, student: Student) -> None:
        row = student.id, student.model_dump_json()
        self._database.execute("INSERT INTO students VALUES (?, ?)", row)
        self.students[student.id] = student

    def save(self, student: Student) -> None:
        row = student.model_dump_json(), student.id
        self._database.execute("UPDATE students SET document = ? WHERE id = ?", row)

    def remove(self, student: Student) -> None:
        self._database.execute("DELETE FROM students WHERE id = ?", [student.id])
        self.students.pop(student.id, None)


@contextmanager
def open_store(folder: Path, *, may_create: bool = False) -> Iterator[Store]:
    file = folder / FILE
    if not file.is_file():
        if not may_create:
            raise UsageError(
                f"There is no class in {shown(folder)}. Name its folder, or begin one with "
                "`cannery workshop start`."
            )
        check_vacant(folder)
        folder.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)  # it holds everyone's keys
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        try:
            store = Store(folder, database)
        except (sqlite3.DatabaseError, ValidationError) as error:
            problem = "a record is malformed" if isinstance(error, ValidationError) else error
            raise ProjectError(f"{shown(file)} cannot be read: {problem}.") from None
        yield store
