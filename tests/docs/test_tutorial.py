"""Follows docs/tutorial.md as a reader would.

A `console` block has commands after `$ `, each followed by what it prints, where a line of `...`
stands for any lines. Any other block says what to do with it: `write=FILE`, `append=FILE`, or
`replace=FILE`, which takes the place of the file's end from the block's first two lines on.
"""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"

BLOCK = re.compile(r"^```(.*)\n((?s:.*?))^```$", re.MULTILINE)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
DURATION = r"[\d,.]+(?: m?s|s(?: \([\d:]+\))?)"
# Costs follow the compiler and the runtime, so the page's need only be near them.
FIGURE = r"\d{1,3}(?:,\d{3})+|\d+\.\d+"
VARYING = re.compile(rf"({DURATION}$)|({FIGURE})|( +)")
TOLERANCE = 0.25


def shows(shown: str, printed: str) -> bool:
    pattern, figures = "", []
    for line in shown.splitlines():
        if line == "...":
            pattern += r"(?:.*\n)*?"
            continue
        pieces = VARYING.split(line)
        for text, duration, figure, gap in zip(*[iter(pieces)] * 4, strict=False):
            pattern += re.escape(text) + (DURATION if duration else " +" if gap else f"({FIGURE})")
            figures += [figure] if figure else []
        pattern += re.escape(pieces[-1]) + r" *\n"
    found = re.fullmatch(pattern, printed)
    return found is not None and all(
        math.isclose(*(float(it.replace(",", "")) for it in pair), rel_tol=TOLERANCE)
        for pair in zip(figures, found.groups(), strict=True)
    )


def edit(action: str, file: Path, text: str) -> None:
    if action == "append":
        text = f"{file.read_text()}\n{text}"
    elif action == "replace":
        old, opening = file.read_text(), "".join(text.splitlines(keepends=True)[:2])
        text = old[: old.index(opening)] + text
    else:
        assert action == "write"
    file.write_text(text)


class Reader:
    def __init__(self, folder: Path, env: dict[str, str]) -> None:
        self.folder = folder
        self._env = env

    def run(self, command: str) -> str:
        if command.startswith("cd "):
            self.folder /= command.removeprefix("cd ")
            return ""
        done = subprocess.run(
            command,
            shell=True,
            cwd=self.folder,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
            check=False,
        )
        assert done.returncode == int(" failed in " in done.stdout), f"$ {command}\n{done.stdout}"
        return done.stdout


@pytest.fixture
def reader(tmp_path):
    folder = tmp_path / "ma première heure"
    folder.mkdir()
    env = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "CANNERY_CONFIG_DIR": str(tmp_path / "config"),
        "CANNERY_PORT": "0",
        "PYTHONUNBUFFERED": "1",  # stdout and stderr interleave as on a terminal
        "PYTEST_ADDOPTS": "--color=no -p no:benchmark -p no:anyio -p no:xdist",
    }
    reader = Reader(folder, env)
    yield reader
    if (reader.folder / ".cannery").exists():
        reader.run("cannery stop")


def test_the_page_does_what_it_says(reader):
    blocks = BLOCK.findall(PAGE.read_text(encoding="utf-8"))
    assert blocks
    for label, text in blocks:
        if label != "console":
            action, file = label.split()[1].split("=")
            edit(action, reader.folder / file, text)
            continue
        assert text.startswith("$ ")
        for command, shown in COMMAND.findall(text):
            printed = reader.run(command)
            assert shows(shown, printed), f"$ {command}\n{printed}\nThe page shows:\n{shown}"


@pytest.mark.parametrize(
    ("printed", "is_shown"),
    [
        ("Building\n(12)\n1,000 cycles, 3.8 ms\n", True),
        ("(12)\n1,100  cycles, 950 ms\n", True),
        ("(13)\n1,000 cycles, 3.8 ms\n", False),
        ("(12)\n2,000 cycles, 3.8 ms\n", False),
        ("(12)\n1,000 cycles, 3.8 ms\nWarning\n", False),
    ],
)
def test_only_durations_and_costs_may_differ(printed, is_shown):
    assert shows("...\n(12)\n1,000 cycles, 3.8 ms\n", printed) == is_shown
